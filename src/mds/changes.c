#include "mds/changes.h"

#include "base/failpoint.h"
#include "mds/barriers.h"
#include "mds/channel.h"
#include "mds/confine.h"
#include "mds/crowds.h"
#include "mds/history.h"
#include "mds/leases.h"
#include "mds/namespace.h"
#include "mds/rows.h"
#include "mds/updates.h"
#include "mds/witness.h"

#include <errno.h>
#include <sys/stat.h>

int change_forget_answers(struct mdt *m, struct session *s, uint64_t oldest)
{
	while (s->answers_from < oldest) {
		struct slice key;
		struct record row;
		int rc =
			row_seek(m, row_key2(TABLE_ANSWER, s->id, s->answers_from), PREFIX_FIRST, &key, &row);

		if (rc < 0 || row_key_second(key) >= oldest)
			return rc == -ENOENT ? 0 : rc;
		row_erase(m, row_key2(TABLE_ANSWER, s->id, row_key_second(key)));
		s->answers_from = row_key_second(key) + 1;
	}
	return 0;
}

static int report_name(struct mdt *m, struct request *r, uint64_t dir, struct slice name)
{
	struct entry_record entry;
	int rc = dir ? entry_row_get(m, dir, name, &entry) : 0;

	if (dir && rc == 0)
		update_name(m, r, dir, name, entry);
	return rc;
}

static int report_names(struct mdt *m, struct request *r)
{
	const struct change *c = &r->args.change;
	int rc = report_name(m, r, c->dir, c->name);

	return rc < 0 ? rc : report_name(m, r, c->to_dir, c->to_name);
}

/* The change was made but its reply was lost: tell how the same names and inodes stand now. */
static int repeat_answer(struct mdt *m, struct request *r, const struct answer_record *answer)
{
	for (int i = 0; i < CHANGE_INODES_MAX; i++) {
		struct inode_record inode;
		int rc = answer->ino[i] ? inode_row_get(m, answer->ino[i], &inode) : 0;

		if (rc == -ENOENT)
			update_gone(r, answer->ino[i]);
		else if (rc < 0)
			return rc;
		else if (answer->ino[i] && !confine_hides(m, r->session, answer->ino[i]))
			update_inode(m, r, &inode, true);
	}
	r->reply.ino = answer->ino[0];
	return report_names(m, r);
}

/* The client still caches a file that the change took out of its directory's lease, and cannot say so. */
void change_reclaim(struct mdt *m, struct request *r)
{
	struct inode_record inode;
	struct record stored;

	if (row_get(m, row_key2(TABLE_ANSWER, r->session->id, r->id), &stored) < 0)
		return;
	for (const uint64_t *ino = stored.answer.ino; ino < stored.answer.ino + CHANGE_INODES_MAX; ino++)
		if (*ino && inode_row_get(m, *ino, &inode) == 0 && !S_ISDIR(inode.attr.mode) &&
		    !lease_home(&inode.attr) && !confine_hides(m, r->session, *ino))
			lease_grant(m, r->session, *ino, LEASE_READ);
}

int change_check_room(struct mdt *m, const struct plan *p)
{
	return history_check_room(m, p->subject.attr.ino) ?: history_check_room(m, p->victim.attr.ino);
}

void change_clear_others(struct mdt *m, struct request *r, const struct plan *p)
{
	const struct change *c = p->change;
	const struct attr *touched[CHANGE_INODES_MAX] = {&p->dir.attr, &p->to_dir.attr, &p->victim.attr,
							 &p->subject.attr};
	size_t count = CHANGE_INODES_MAX - (c->kind == CHANGE_CREATE);

	if (c->dir)
		barrier_clear_name(m, r, c->dir, c->name);
	if (c->to_dir)
		barrier_clear_name(m, r, c->to_dir, c->to_name);
	for (size_t i = 0; i < count; i++) {
		if (touched[i]->ino)
			barrier_clear_inode(m, r, touched[i], 0, FILE_SIZE_MAX);
		/* Only a change that involves a directory alters more than its parent's times. */
		if (S_ISDIR(p->subject.attr.mode) || S_ISDIR(p->victim.attr.mode))
			crowd_disperse(m, r, touched[i]->ino);
	}
	/* The asker may not know which directory it is removing, and be logging changes in it. */
	if (S_ISDIR(p->victim.attr.mode) && !(c->flags & CHANGE_EXCHANGE) &&
	    (lease_bits(m, r->session, p->victim.attr.ino) & LEASE_OWN))
		barrier_stop_adder(m, r, r->session, p->victim.attr.ino);
}

static void lease_creation(struct mdt *m, struct request *r, const struct attr *a)
{
	if (S_ISDIR(a->mode) || S_ISREG(a->mode))
		update_lease(m, r, a->ino, LEASE_OWN);
	if (S_ISDIR(a->mode))
		update_listed(m, r, a->ino, 0, COOKIE_END);
	update_short_map(m, r, a);
}

static void offer_dir(struct mdt *m, struct request *r, uint64_t dir)
{
	if (dir && !history_lacks_room(m) && barrier_dir_ownable(m, r->session, dir) &&
	    !crowd_present(m, dir)) {
		update_lease(m, r, dir, LEASE_OWN);
		crowd_note_gap(m, r->session, dir);
	}
}

static void announce_root_layout(struct mdt *m, struct slice layout)
{
	LIST_EACH(s, &m->sessions, struct session, link) {
		struct buf body = {0};

		buf_append(&body, layout.data, layout.len);
		channel_post(m, s->channel, (struct rpc_header){.op = MDS_ROOT_LAYOUT}, &body,
			     store_open_group(m->store));
	}
}

static int answer(struct mdt *m, struct request *r, const struct plan *p)
{
	const struct change *c = p->change;
	const struct inode_record *touched[CHANGE_INODES_MAX] = {&p->subject, &p->victim, &p->dir,
								 &p->to_dir};
	struct record stored = {0};

	for (int i = 0; i < CHANGE_INODES_MAX; i++) {
		const struct attr *a = &touched[i]->attr;

		stored.answer.ino[i] = a->ino;
		if (a->ino && S_ISDIR(a->mode) && a->nlink == 0)
			update_gone(r, a->ino);
		else if (a->ino)
			update_inode(m, r, touched[i], true);
	}
	int rc = report_names(m, r);

	if (rc < 0)
		return rc;
	row_put(m, row_key2(TABLE_ANSWER, r->session->id, r->id), &stored);
	r->reply.ino = p->subject.attr.ino;
	if (c->kind == CHANGE_CREATE)
		lease_creation(m, r, &p->subject.attr);
	if (c->kind == CHANGE_RENAME && (c->flags & CHANGE_CARRIES)) {
		barrier_renew_name(m, r, c->dir, c->name);
		barrier_renew_name(m, r, c->to_dir, c->to_name);
	}
	offer_dir(m, r, c->dir);
	offer_dir(m, r, p->to_dir.attr.ino);
	if (c->kind == CHANGE_EDIT && c->ino == INO_ROOT && (c->edit.fields & SET_LAYOUT))
		announce_root_layout(m, c->edit.layout);
	return 0;
}

int change_request(struct mdt *m, struct request *r)
{
	struct record stored;
	struct plan plan;

	if (r->session->record.read_only)
		return -EROFS;
	int rc = row_get(m, row_key2(TABLE_ANSWER, r->session->id, r->id), &stored);

	if (rc != -ENOENT)
		return rc < 0 ? rc : repeat_answer(m, r, &stored.answer);
	bool grows = r->args.change.kind == CHANGE_CREATE || r->args.change.kind == CHANGE_LINK;

	if (grows && m->space.engine.available < ENGINE_RESERVE)
		return -ENOSPC;
	crowd_clear_name(m, r, r->args.change.dir, r->args.change.name, NULL);
	crowd_clear_name(m, r, r->args.change.to_dir, r->args.change.to_name, NULL);
	if (barriers_pending(r))
		return PARKED;
	if ((rc = namespace_plan(m, r, &r->args.change, &plan)) != 0 ||
	    (rc = change_check_room(m, &plan)) < 0)
		return rc;
	if (!plan.nothing)
		change_clear_others(m, r, &plan);
	if (barriers_pending(r))
		return PARKED;
	plan.by = r->session;
	if ((rc = namespace_apply(m, &plan)) < 0 || (rc = answer(m, r, &plan)) < 0)
		return rc;
	if (!plan.nothing)
		witness_change(m, r->session, plan.change, plan.subject.attr.ino, plan.victim.attr.ino);
	failpoint_staged(m->index, STEP_APPLY_CHANGE);
	return change_forget_answers(m, r->session, MIN(r->args.oldest, r->id));
}
