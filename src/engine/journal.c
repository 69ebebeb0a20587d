/* Lock order: writing, then lock. Only the holder of writing changes the overlay, and takes lock to do so. */
#include "engine/journal.h"

#include "base/failpoint.h"
#include "base/file.h"
#include "base/mem.h"
#include "base/sys.h"
#include "engine/journal_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* A checkpoint may need a few new pages for each key, so without room for that the journal is not used. */
#define KEYS_MAX 4096
#define ROOM_MIN (256 * MIB)
#define CHECKPOINT_AFTER SECOND

struct journal {
	struct engine engine, *base;
	journal_notice *notice;
	int dirfd, fd;
	struct lock writing, lock;
	struct overlay *overlay;
	uint64_t cycle; /* that the base names, or 0 */
	uint32_t offset;
	int64_t oldest; /* when the cycle's first record was written */
	bool appendable, roomy, committed, begun;
	uint8_t *storage; /* for one record, and room to align it */
};

struct view {
	struct engine_view view, *base;
	struct overlay *overlay;
	uint64_t batches;
};

static struct journal *journal_of(struct engine *e)
{
	return CONTAINER_OF(e, struct journal, engine);
}

static int read_cycle(struct engine_view *base, uint64_t *out)
{
	struct slice value;
	int rc = base->engine->ops->get(base, slice_of(JOURNAL_CYCLE_KEY), &value);

	*out = 0;
	if (rc < 0)
		return rc == -ENOENT ? 0 : rc;
	struct wire w = wire_reader(value);

	wire_u64(&w, out);
	return wire_end(&w);
}

static int view_open(struct engine *e, struct engine_view **out)
{
	struct journal *j = journal_of(e);
	struct view v = {.view.engine = e};
	uint64_t cycle = 0;

	lock_take(&j->lock);
	int rc = j->base->ops->view_open(j->base, &v.base);

	if (rc == 0 && (rc = read_cycle(v.base, &cycle)) < 0)
		j->base->ops->view_close(v.base);
	if (rc == 0) {
		v.overlay = j->overlay;
		v.overlay->holds++;
		/* A checkpoint that is just ending has put the base ahead of the overlay. */
		v.batches = cycle == j->cycle ? v.overlay->batches : 0;
		*out = mem_copy(&v, sizeof(v));
	}
	lock_drop(&j->lock);
	return rc;
}

static void view_close(struct engine_view *view)
{
	struct view *v = CONTAINER_OF(view, struct view, view);
	struct journal *j = journal_of(view->engine);

	j->base->ops->view_close(v->base);
	lock_take(&j->lock);
	overlay_drop(v->overlay);
	lock_drop(&j->lock);
	free(v);
}

static bool seek_recent(struct view *v, struct slice from, struct engine_write *out)
{
	struct journal *j = journal_of(v->view.engine);

	if (v->batches == 0)
		return false;
	lock_take(&j->lock);
	bool found = overlay_seek(v->overlay, v->batches, from, out);

	lock_drop(&j->lock);
	return found;
}

static int get(struct engine_view *view, struct slice key, struct slice *value)
{
	struct view *v = CONTAINER_OF(view, struct view, view);
	struct engine_write row;

	if (!seek_recent(v, key, &row) || slice_compare(row.key, key) != 0)
		return v->base->engine->ops->get(v->base, key, value);
	*value = row.value;
	return row.erase ? -ENOENT : 0;
}

static int seek(struct engine_view *view, struct slice from, size_t prefix, struct slice *key,
		struct slice *value)
{
	struct view *v = CONTAINER_OF(view, struct view, view);
	uint8_t after[ENGINE_KEY_MAX + 1];
	struct engine_write row;

	for (;;) {
		int rc = v->base->engine->ops->seek(v->base, from, prefix, key, value);

		if ((rc < 0 && rc != -ENOENT) || !seek_recent(v, from, &row) || row.key.len < prefix ||
		    (prefix && memcmp(row.key.data, from.data, prefix) != 0) ||
		    (rc == 0 && slice_compare(*key, row.key) < 0))
			return rc;
		if (!row.erase) {
			*key = row.key;
			*value = row.value;
			return 0;
		}
		memcpy(after, row.key.data, row.key.len);
		after[row.key.len] = 0;
		from = (struct slice){after, row.key.len + 1};
	}
}

static int check_row(struct engine_view *v, struct slice key, struct slice wanted)
{
	struct slice value = {0};
	int rc = get(v, key, &value);

	return engine_judge_guard(rc, value, wanted);
}

static int check_batch(struct journal *j, const struct engine_batch *batch)
{
	struct engine_view *v;

	for (size_t i = 0; i < batch->count; i++)
		if (batch->writes[i].key.len == 0 || batch->writes[i].key.len > ENGINE_KEY_MAX)
			return -EINVAL;
	if (batch->guard_key.len == 0)
		return 0;
	int rc = view_open(&j->engine, &v);

	if (rc != 0)
		return rc;
	rc = check_row(v, batch->guard_key, batch->guard_value);
	for (size_t i = 0; rc == 0 && i < batch->also_count; i++)
		rc = check_row(v, batch->also[i].key, batch->also[i].value);
	view_close(v);
	return rc;
}

static void start_cycle(struct journal *j, uint64_t cycle)
{
	lock_take(&j->lock);
	overlay_drop(j->overlay);
	j->overlay = overlay_new();
	j->cycle = cycle;
	lock_drop(&j->lock);
	j->offset = 0;
}

/* A checkpoint that failed may have landed, and its overlay must then not be committed over it. */
static int follow_base(struct journal *j)
{
	struct engine_view *v;
	uint64_t stored;
	int rc = j->base->ops->view_open(j->base, &v);

	if (rc < 0)
		return rc;
	rc = read_cycle(v, &stored);
	j->base->ops->view_close(v);
	if (rc == 0 && stored != j->cycle)
		start_cycle(j, stored);
	return rc;
}

/* Commits the overlay to the base, and then any batch, as one. A cycle of 0 ends the journal. */
static int checkpoint(struct journal *j, const struct engine_batch *batch, uint64_t cycle)
{
	int rc = j->appendable ? 0 : follow_base(j);

	if (rc < 0)
		return rc;
	size_t recent = j->overlay->rows.count, count = recent + (batch ? batch->count : 0);
	struct engine_write *writes = mem_resize(NULL, count + 1, sizeof(*writes));
	uint8_t storage[sizeof(cycle)];
	struct buf value = buf_over(storage, sizeof(storage));
	struct wire w = wire_writer(&value);

	overlay_list(j->overlay, writes);
	if (count > recent)
		memcpy(writes + recent, batch->writes, batch->count * sizeof(*writes));
	wire_u64(&w, &cycle);
	writes[count] = (struct engine_write){slice_of(JOURNAL_CYCLE_KEY), buf_slice(&value), cycle == 0};
	failpoint_before(STEP_CHECKPOINT);
	rc = j->base->ops->commit(j->base, &(struct engine_batch){.writes = writes, .count = count + 1});

	failpoint_after(STEP_CHECKPOINT);
	free(writes);
	/* After a failure either cycle may be the stored one. */
	j->appendable = rc == 0 && cycle;
	if (rc == 0)
		start_cycle(j, cycle);
	return rc;
}

static uint64_t next_cycle(const struct journal *j)
{
	return j->fd < 0 ? 0 : random_u64() | 1;
}

static int append(struct journal *j, const struct engine_batch *batch, size_t size)
{
	uint8_t *record = j->storage + -(uintptr_t)j->storage % JOURNAL_BLOCK;

	journal_record_encode(batch, j->cycle, j->offset, record);
	failpoint_before(STEP_WRITE_JOURNAL);
	int rc = file_pwrite_all(j->fd, record, size, j->offset);

	failpoint_after(STEP_WRITE_JOURNAL);
	if (rc < 0) {
		/* The record may be there all the same, until a new cycle disowns it. */
		log_warn("cannot write the metadata journal: %s; going on without it", strerror(-rc));
		close(j->fd);
		j->fd = -1;
		j->appendable = false;
		return checkpoint(j, batch, next_cycle(j));
	}
	if (j->offset == 0)
		j->oldest = clock_now();
	j->offset += (uint32_t)size;
	lock_take(&j->lock);
	overlay_add(j->overlay, batch->writes, batch->count);
	lock_drop(&j->lock);
	return 0;
}

static int poll_room(struct journal *j, struct engine_space *out)
{
	int rc = j->base->ops->space(j->base, out);

	j->roomy = rc == 0 && out->available >= ROOM_MIN;
	return rc;
}

/* Where this fails, every batch goes to the base. */
static void begin(struct journal *j)
{
	struct engine_space room;

	j->committed = true;
	(void)poll_room(j, &room);
	j->begun = j->roomy;
	if (j->roomy && j->notice(j->base, true) == 0)
		j->fd = journal_file_open(j->dirfd);
}

static int commit_checked(struct journal *j, const struct engine_batch *batch)
{
	size_t size = journal_record_size(batch);

	if (!j->committed || (j->roomy && !j->begun))
		begin(j);
	if (!j->appendable || !j->roomy || size > JOURNAL_RECORD_MAX || j->offset + size > JOURNAL_SIZE ||
	    j->overlay->rows.count + batch->count > KEYS_MAX)
		return checkpoint(j, batch, next_cycle(j));
	return append(j, batch, size);
}

static int commit(struct engine *e, const struct engine_batch *batch)
{
	struct journal *j = journal_of(e);

	lock_take(&j->writing);
	int rc = check_batch(j, batch);

	if (rc == 0)
		rc = commit_checked(j, batch);
	lock_drop(&j->writing);
	return rc;
}

/* An idle server polls this, which keeps the base close behind. A failure there meets the next commit. */
static int space(struct engine *e, struct engine_space *out)
{
	struct journal *j = journal_of(e);

	lock_take(&j->writing);
	if (j->appendable && j->overlay->rows.count > 1 && clock_now() > j->oldest + CHECKPOINT_AFTER)
		(void)checkpoint(j, NULL, next_cycle(j));
	int rc = poll_room(j, out);

	lock_drop(&j->writing);
	return rc;
}

static void free_journal(struct journal *j)
{
	if (j->fd >= 0)
		close(j->fd);
	if (j->dirfd >= 0)
		close(j->dirfd);
	overlay_drop(j->overlay);
	lock_destroy(&j->writing);
	lock_destroy(&j->lock);
	free(j->storage);
	free(j);
}

static void close_engine(struct engine *e)
{
	struct journal *j = journal_of(e);

	/* After a failure the next start reads the journal, as it does after a crash. */
	if (j->committed && checkpoint(j, NULL, 0) == 0)
		(void)j->notice(j->base, false);
	j->base->ops->close(j->base);
	free_journal(j);
}

static int recover(struct journal *j)
{
	struct buf image = {0};
	struct engine_view *v;
	int rc = j->base->ops->view_open(j->base, &v);

	if (rc < 0)
		return rc;
	rc = read_cycle(v, &j->cycle);
	j->base->ops->view_close(v);
	if (rc == 0 && j->cycle && (rc = file_load(j->dirfd, JOURNAL_FILE, JOURNAL_SIZE, &image)) == 0)
		rc = image.len == JOURNAL_SIZE ? journal_replay(buf_slice(&image), j->cycle, j->overlay)
					       : -EBADMSG;
	buf_free(&image);
	return rc;
}

int engine_journal_open(struct engine *base, const char *dir, journal_notice *notice, struct engine **out,
			struct fault *f)
{
	static const struct engine_ops ops = {
		.view_open = view_open,
		.view_close = view_close,
		.get = get,
		.seek = seek,
		.commit = commit,
		.space = space,
		.close = close_engine,
	};
	struct journal *j = mem_alloc(sizeof(*j));
	int rc;

	*j = (struct journal){.engine.ops = &ops,
			      .base = base,
			      .notice = notice,
			      .fd = -1,
			      .overlay = overlay_new(),
			      .storage = mem_alloc(JOURNAL_RECORD_MAX + JOURNAL_BLOCK)};
	lock_init(&j->writing);
	lock_init(&j->lock);
	j->dirfd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (j->dirfd < 0 || flock(j->dirfd, LOCK_EX | LOCK_NB) < 0)
		rc = fault_set(f, -errno, "cannot lock %s: %s; is another server using it?", dir,
			       strerror(errno));
	else if ((rc = recover(j)) < 0)
		fault_set(f, rc, "cannot read %s/" JOURNAL_FILE ": %s; restore its directory from a backup",
			  dir, rc == -EBADMSG ? "it is damaged" : strerror(-rc));
	if (rc < 0)
		free_journal(j);
	else
		*out = &j->engine;
	return rc;
}
