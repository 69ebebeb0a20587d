/*
 * The engine on one machine. LMDB has no checksums, so each value is stored behind two: one of its
 * key, and one of key and value. The first lets a search vouch for a row's absence cheaply: a damaged
 * key can mislead a search only into ending beside that key, or between two rows that are out of order.
 */
#include "base/failpoint.h"
#include "base/hash.h"
#include "base/mem.h"
#include "engine/engine.h"
#include "engine/lmdb_file.h"
#include "engine/lmdb_guard.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>

#define NEARLY_FULL (4 * MIB)
#define HEADROOM_MIN (8 * MIB)
#define HEADROOM_MAX (32 * MIB) /* enough for a checkpoint of the journal */
#define CURSORS 32

struct checksums {
	uint32_t key, row;
};

struct lmdb {
	struct engine engine;
	MDB_env *env;
	MDB_dbi dbi;
	char *dir;
};

struct view {
	struct engine_view view;
	MDB_txn *txn;
	/* By a key's first byte. Each saves the descent when a key is on the same page as its last. */
	MDB_cursor *cursors[CURSORS];
};

struct row {
	MDB_val key, stored;
};

static struct lmdb *lmdb_of(struct engine *e)
{
	return CONTAINER_OF(e, struct lmdb, engine);
}

static MDB_val val_of(struct slice s)
{
	return (MDB_val){.mv_size = s.len, .mv_data = (void *)s.data};
}

static struct slice key_of(const struct row *r)
{
	return (struct slice){r->key.mv_data, r->key.mv_size};
}

static int move(MDB_cursor *cursor, MDB_cursor_op op, struct row *r)
{
	r->stored = (MDB_val){0}; /* a page whose flags are damaged can yield a key and no value */
	return lmdb_errno(mdb_cursor_get(cursor, &r->key, &r->stored, op));
}

static bool key_sound(const struct row *r, struct checksums *sums)
{
	if (r->key.mv_size > ENGINE_KEY_MAX || r->stored.mv_size < sizeof(*sums))
		return false;
	memcpy(sums, r->stored.mv_data, sizeof(*sums));
	return sums->key == hash_crc32c(0, r->key.mv_data, r->key.mv_size);
}

static int value_of(const struct row *r, struct slice *value)
{
	struct checksums sums;

	if (!key_sound(r, &sums))
		return -EIO;
	struct slice stored = {(const uint8_t *)r->stored.mv_data + sizeof(sums),
			       r->stored.mv_size - sizeof(sums)};
	if (sums.row != hash_crc32c(sums.key, stored.data, stored.len))
		return -EIO;
	*value = stored;
	return 0;
}

/* The first row at or after from. Unless it is from itself, the keys on both sides of the gap are checked. */
static int locate(MDB_cursor *cursor, struct slice from, struct row *found)
{
	struct checksums sums;
	struct row before;

	found->key = val_of(from);
	int rc = move(cursor, from.len ? MDB_SET_RANGE : MDB_FIRST, found);
	if (rc == 0) {
		int order = slice_compare(key_of(found), from);

		if (order == 0)
			return 0;
		if (order < 0 || !key_sound(found, &sums))
			return -EIO;
	} else if (rc != -ENOENT) {
		return rc;
	}
	int behind = move(cursor, rc == 0 ? MDB_PREV : MDB_LAST, &before);
	if (behind == 0 && (!key_sound(&before, &sums) || slice_compare(key_of(&before), from) >= 0))
		return -EIO;
	return behind == 0 || behind == -ENOENT ? rc : behind;
}

static int fetch(MDB_cursor *cursor, struct slice key, struct slice *value)
{
	struct row r;
	int rc = locate(cursor, key, &r);

	if (rc < 0)
		return rc;
	return slice_compare(key_of(&r), key) == 0 ? value_of(&r, value) : -ENOENT;
}

static int report_damage(struct engine *e, int rc)
{
	if (rc == -EIO)
		log_error("a record in %s/" LMDB_DATA_FILE " is damaged", lmdb_of(e)->dir);
	return rc;
}

static int view_open(struct engine *e, struct engine_view **out)
{
	struct lmdb *db = lmdb_of(e);
	struct view v = {.view.engine = e};

	int result = mdb_txn_begin(db->env, NULL, MDB_RDONLY, &v.txn);
	if (result)
		return lmdb_errno(result);
	result = mdb_cursor_open(v.txn, db->dbi, &v.cursors[0]);
	if (result) {
		mdb_txn_abort(v.txn);
		return lmdb_errno(result);
	}
	*out = mem_copy(&v, sizeof(v));
	return 0;
}

static void view_close(struct engine_view *view)
{
	struct view *v = CONTAINER_OF(view, struct view, view);

	for (size_t i = 0; i < CURSORS; i++)
		if (v->cursors[i])
			mdb_cursor_close(v->cursors[i]);
	mdb_txn_abort(v->txn);
	free(v);
}

static MDB_cursor *cursor_of(struct engine_view *view, struct slice key)
{
	struct view *v = CONTAINER_OF(view, struct view, view);
	MDB_cursor **cursor = &v->cursors[key.len ? key.data[0] % CURSORS : 0];

	return *cursor || mdb_cursor_open(v->txn, lmdb_of(view->engine)->dbi, cursor) == 0 ? *cursor
											   : v->cursors[0];
}

static int get(struct engine_view *v, struct slice key, struct slice *value)
{
	lmdb_guard_enter(lmdb_of(v->engine)->dir);
	return report_damage(v->engine, lmdb_guard_leave(fetch(cursor_of(v, key), key, value)));
}

static int seek(struct engine_view *v, struct slice from, size_t prefix, struct slice *key,
		struct slice *value)
{
	struct row r;

	assert(prefix <= from.len);
	lmdb_guard_enter(lmdb_of(v->engine)->dir);
	int rc = locate(cursor_of(v, from), from, &r);
	if (rc == 0 && prefix > 0 &&
	    (r.key.mv_size < prefix || memcmp(r.key.mv_data, from.data, prefix) != 0))
		rc = -ENOENT;
	if (rc == 0)
		rc = value_of(&r, value);
	if (rc == 0)
		*key = key_of(&r);
	return report_damage(v->engine, lmdb_guard_leave(rc));
}

static int check_row(MDB_cursor *cursor, struct slice key, struct slice wanted)
{
	struct slice value = {0};
	int rc = fetch(cursor, key, &value);

	return engine_judge_guard(rc, value, wanted);
}

static int check_guard(MDB_cursor *cursor, const struct engine_batch *batch)
{
	int rc = batch->guard_key.len ? check_row(cursor, batch->guard_key, batch->guard_value) : 0;

	for (size_t i = 0; rc == 0 && i < batch->also_count; i++)
		rc = check_row(cursor, batch->also[i].key, batch->also[i].value);
	return rc;
}

static int erase_row(MDB_cursor *cursor, struct slice key)
{
	struct row r = {.key = val_of(key)};
	int rc = move(cursor, MDB_SET, &r);

	if (rc == 0)
		return lmdb_errno(mdb_cursor_del(cursor, 0));
	return rc == -ENOENT ? 0 : rc;
}

static int put_row(MDB_cursor *cursor, struct slice key, struct slice value)
{
	struct checksums sums = {.key = hash_crc32c(0, key.data, key.len)};
	struct row r = {.key = val_of(key), .stored.mv_size = sizeof(sums) + value.len};

	sums.row = hash_crc32c(sums.key, value.data, value.len);
	int result = mdb_cursor_put(cursor, &r.key, &r.stored, MDB_RESERVE);
	if (result)
		return lmdb_errno(result);
	memcpy(r.stored.mv_data, &sums, sizeof(sums));
	if (value.len)
		memcpy((uint8_t *)r.stored.mv_data + sizeof(sums), value.data, value.len);
	return 0;
}

static int apply(struct lmdb *db, MDB_txn *txn, const struct engine_batch *batch)
{
	MDB_cursor *cursor;
	int rc = lmdb_errno(mdb_cursor_open(txn, db->dbi, &cursor));

	if (rc < 0)
		return rc;
	rc = report_damage(&db->engine, check_guard(cursor, batch));
	for (size_t i = 0; i < batch->count && rc == 0; i++) {
		const struct engine_write *w = &batch->writes[i];

		if (w->key.len == 0 || w->key.len > ENGINE_KEY_MAX)
			rc = -EINVAL;
		else
			rc = w->erase ? erase_row(cursor, w->key) : put_row(cursor, w->key, w->value);
	}
	mdb_cursor_close(cursor);
	return rc;
}

static int disk_available(const struct lmdb *db, uint64_t *bytes)
{
	struct statvfs disk;
	int fd;

	mdb_env_get_fd(db->env, &fd);
	if (fstatvfs(fd, &disk) < 0)
		return -errno;
	*bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
	return 0;
}

static int commit(struct engine *e, const struct engine_batch *batch)
{
	struct lmdb *db = lmdb_of(e);
	uint64_t available = 0;
	MDB_txn *txn;

	/* LMDB makes writers take turns. */
	int rc = lmdb_errno(mdb_txn_begin(db->env, NULL, 0, &txn));
	if (rc < 0)
		return rc;
	lmdb_guard_enter(db->dir);
	rc = apply(db, txn, batch);
	failpoint_before(STEP_COMMIT);
	if (rc < 0)
		mdb_txn_abort(txn);
	else
		rc = lmdb_errno(mdb_txn_commit(txn));
	lmdb_guard_leave(rc);
	failpoint_after(STEP_COMMIT);
	/* LMDB calls a short write EIO. */
	if (rc == -EIO && disk_available(db, &available) == 0 && available < NEARLY_FULL)
		return -ENOSPC;
	return rc;
}

/* Even a removal needs new pages, and others may fill the disk. Where this fails, we go without. */
static void keep_headroom(const struct lmdb *db, uint64_t end, uint64_t on_disk)
{
	int fd;

	mdb_env_get_fd(db->env, &fd);
	if (on_disk > 4 * HEADROOM_MIN)
		(void)fallocate(fd, FALLOC_FL_KEEP_SIZE, (off_t)end,
				on_disk > 4 * HEADROOM_MAX ? HEADROOM_MAX : HEADROOM_MIN);
}

static int space(struct engine *e, struct engine_space *out)
{
	struct lmdb *db = lmdb_of(e);
	uint64_t on_disk = 0;
	MDB_envinfo info;
	MDB_stat tree;

	int rc = disk_available(db, &on_disk);
	if (rc < 0)
		return rc;
	mdb_env_stat(db->env, &tree);
	mdb_env_info(db->env, &info);
	out->used = (uint64_t)(tree.ms_branch_pages + tree.ms_leaf_pages + tree.ms_overflow_pages) *
		    tree.ms_psize;
	/* The file never shrinks, but its free pages are used again. */
	uint64_t file = (uint64_t)(info.me_last_pgno + 1) * tree.ms_psize;
	uint64_t capacity = MIN(file + on_disk, info.me_mapsize);
	out->available = capacity - MIN(out->used, capacity);
	keep_headroom(db, file, on_disk);
	return 0;
}

static void close_engine(struct engine *e)
{
	struct lmdb *db = lmdb_of(e);

	mdb_env_close(db->env);
	free(db->dir);
	free(db);
}

/* A database is ours if it is empty, or either end has our checksum. */
static int recognise(struct lmdb *db, bool *ours)
{
	struct checksums sums;
	MDB_cursor *cursor;
	MDB_txn *txn;
	struct row r;

	int result = mdb_txn_begin(db->env, NULL, MDB_RDONLY, &txn);
	if (result)
		return result;
	result = mdb_dbi_open(txn, NULL, 0, &db->dbi);
	if (result == 0)
		result = mdb_cursor_open(txn, db->dbi, &cursor);
	if (result == 0) {
		int rc = move(cursor, MDB_FIRST, &r);

		*ours = rc == -ENOENT || (rc == 0 && key_sound(&r, &sums)) ||
			(move(cursor, MDB_LAST, &r) == 0 && key_sound(&r, &sums));
		mdb_cursor_close(cursor);
	}
	mdb_txn_abort(txn);
	return result;
}

int engine_lmdb_open(const char *dir, bool create, struct engine **out, struct fault *f)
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
	bool ours = false;
	MDB_env *env;

	int rc = lmdb_file_open(dir, create, &env, f);
	if (rc < 0)
		return rc;
	struct lmdb *db = mem_alloc(sizeof(*db));
	*db = (struct lmdb){.engine.ops = &ops, .env = env, .dir = mem_strdup(dir)};
	lmdb_guard_enter(dir);
	int result = lmdb_guard_leave(recognise(db, &ours));
	if (ours) {
		*out = &db->engine;
		return 0;
	}
	close_engine(&db->engine);
	if (result)
		return fault_set(f, lmdb_errno(result), "cannot read the database in %s: %s", dir,
				 mdb_strerror(result));
	return fault_set(f, -EIO,
			 "%s/" LMDB_DATA_FILE " is damaged, or is another program's database; "
			 "check the directory, or restore it from a backup",
			 dir);
}
