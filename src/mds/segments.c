#include "mds/segments.h"

#include "base/failpoint.h"
#include "mds/changes.h"
#include "mds/collector.h"
#include "mds/rows.h"
#include "rpc/grant.h"

#include <errno.h>

static int64_t grant_expiry(void)
{
	return clock_wall() / SECOND + GRANT_LIFETIME;
}

/* Once a target is seen to be draining, no new segment can be on it. */
static int check_targets_take(struct mdt *m, const struct mds_request *args, bool named_already)
{
	uint32_t count = collector_count_targets(m);
	const struct copies *on = &args->copies;
	/* An old map may lack the pool, or a server that would keep the copies apart. */
	bool outdated = !placing_plain(&args->placing) && args->map_version < m->map.version;

	/* Ours may lag, where it is fetched. */
	if (args->map_version > m->map.version && !m->config->cluster_map) {
		collector_hurry(m);
		return named_already ? 0 : -EREMCHG;
	}
	for (unsigned i = 0; i < on->count; i++) {
		if (on->target[i] >= count)
			return -EINVAL;
		outdated |= m->map.targets[on->target[i]].state != TARGET_ACTIVE;
	}
	return outdated && !named_already ? -EREMCHG : 0;
}

static void note_placing(struct mdt *m, const struct segment_record *s)
{
	m->upkeep.placing_used |= !placing_plain(&s->placing);
	if (copies_makeshift(&m->map, &s->placing, &s->copies))
		m->upkeep.makeshifts = ++m->serial;
}

int segment_create(struct mdt *m, struct request *r)
{
	struct row_key answer = row_key2(TABLE_ANSWER, r->session->id, r->id);
	struct record stored;
	struct grant grant = {.rights = GRANT_WRITER, .expires = grant_expiry()};
	struct segment_record segment = {
		.writer = r->session->id,
		.copies = r->args.copies,
		.grant_expires = grant.expires,
		.placing = r->args.placing,
	};

	if (r->session->record.read_only)
		return -EROFS;
	if (segment.copies.count > placing_copies(&segment.placing))
		return -EINVAL;
	/* A segment whose naming was never heard of would stay unsealed for as long as the session. */
	int rc = row_get(m, answer, &stored);
	int refusal = check_targets_take(m, &r->args, rc == 0);

	if (refusal < 0)
		return refusal;
	if (rc == -ENOENT) {
		stored = (struct record){.answer = {{m->record.next_segment++}}};
		mdt_record_save(m);
		row_put(m, answer, &stored);
	} else if (rc < 0 || (rc = segment_check_writer(m, r->session, stored.answer.ino[0])) < 0) {
		return rc; /* the answer may be to a request of another kind, which had the same id */
	}
	uint64_t id = stored.answer.ino[0];

	row_put(m, row_key1(TABLE_SEGMENT, id), &(struct record){.segment = segment});
	row_mark(m, row_key2(TABLE_UNSEALED, r->session->id, id));
	note_placing(m, &segment);
	failpoint_staged(m->index, STEP_NAME_SEGMENT);
	grant_sign(m->signer, id, &grant);
	r->reply.segment = id;
	r->reply.grant = grant;
	return change_forget_answers(m, r->session, MIN(r->args.oldest, r->id));
}

static int get_written(struct mdt *m, const struct session *s, uint64_t segment, struct record *out)
{
	int rc = mdt_has(m, segment) ? row_get(m, row_key1(TABLE_SEGMENT, segment), out) : -ENOENT;

	return rc == -ENOENT || (rc == 0 && out->segment.writer != s->id) ? -EPERM : rc;
}

int segment_check_writer(struct mdt *m, const struct session *s, uint64_t segment)
{
	struct record r;

	return get_written(m, s, segment, &r);
}

int segment_seal(struct mdt *m, const struct session *s, uint64_t segment, bool doubtful)
{
	struct record r;
	int rc = get_written(m, s, segment, &r);

	if (rc < 0)
		return rc;
	r.segment.writer = 0;
	r.segment.doubtful = doubtful;
	row_put(m, row_key1(TABLE_SEGMENT, segment), &r);
	row_erase(m, row_key2(TABLE_UNSEALED, s->id, segment));
	note_placing(m, &r.segment);
	failpoint_staged(m->index, STEP_SEAL_SEGMENT);
	segment_queue(m, segment); /* it may hold bytes that never entered a map */
	return 0;
}

int segment_seal_all(struct mdt *m, const struct session *s)
{
	struct record r;
	struct slice key;
	uint64_t from = 0;
	int rc;

	while ((rc = row_seek(m, row_key2(TABLE_UNSEALED, s->id, from), PREFIX_FIRST, &key, &r)) == 0) {
		from = row_key_second(key) + 1;
		if ((rc = segment_seal(m, s, from - 1, true)) < 0)
			return rc;
	}
	return rc == -ENOENT ? 0 : rc;
}

int64_t segment_quiet_from(const struct segment_record *s)
{
	return s->doubtful ? s->grant_expires + STRAGGLER_MARGIN : 0;
}

static struct row_key queue_key(const struct mdt *m, uint64_t segment)
{
	return mdt_has(m, segment) ? row_key1(TABLE_GARBAGE, segment)
				   : row_key2(TABLE_DISUSED, m->index, segment);
}

void segment_queue(struct mdt *m, uint64_t segment)
{
	row_put(m, queue_key(m, segment), &(struct record){.garbage = {.serial = ++m->serial}});
	collector_note(m);
}

int segment_share(struct mdt *m, uint64_t segment)
{
	struct record r;
	int rc = row_get(m, queue_key(m, segment), &r);

	if (rc == 0)
		segment_queue(m, segment);
	return rc == -ENOENT ? 0 : rc;
}

static struct row_key intent_key(const struct mdt *m, uint64_t segment)
{
	return row_key2(TABLE_REFERENCE, segment, mdt_base(m->index));
}

int segment_intend(struct mdt *m, uint64_t segment)
{
	uint64_t earlier = store_take_needs(m->store);
	struct record r;
	int rc = row_get(m, intent_key(m, segment), &r);
	uint64_t needs = store_take_needs(m->store);

	store_add_needs(m->store, MAX(earlier, needs));
	if (rc != -ENOENT)
		return rc < 0 ? rc : needs > m->committed;
	row_put(m, intent_key(m, segment), &(struct record){.reference = {0, 1}});
	row_put(m, row_key2(TABLE_DISUSED, m->index, segment),
		&(struct record){.garbage = {.serial = ++m->serial}});
	return 1;
}

void segment_drop_intent(struct mdt *m, uint64_t segment)
{
	row_erase(m, intent_key(m, segment));
}

void segment_drop_references(struct mdt *m, uint64_t segment, const struct buf *inos)
{
	const uint64_t *ino = (const void *)inos->data;

	for (size_t i = 0; i < inos->len / sizeof(*ino); i++)
		row_erase(m, row_key2(TABLE_REFERENCE, segment, ino[i]));
}

int segment_locate(struct mdt *m, struct located_piece *out)
{
	const struct piece *p = &out->piece;
	struct record r;

	if (p->kind != PIECE_SEGMENT)
		return 0;
	if (row_get(m, row_key1(TABLE_SEGMENT, p->frame.segment), &r) < 0)
		return -EIO;
	out->copies = r.segment.copies;
	out->grant = (struct grant){
		.rights = GRANT_READ,
		.frame_offset = p->frame.offset,
		.first_block = piece_first_block(p),
		.end_block = piece_end_block(p),
		.expires = grant_expiry(),
	};
	grant_sign(m->signer, p->frame.segment, &out->grant);
	return 0;
}
