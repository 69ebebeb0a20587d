/*
 * Every row is in one table. A commit is one call of a procedure, which checks the guard, writes arrays
 * of rows and commits by itself. So it takes one round trip, and no lock is ever held while PostgreSQL
 * waits for a server that may be frozen. A view is a read-only transaction, with a cache of its own.
 */
#include "engine/postgres.h"

#include "base/failpoint.h"
#include "base/mem.h"
#include "base/sys.h"
#include "engine/cache.h"
#include "engine/pg_pool.h"
#include "engine/pg_rows.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

#define TABLE_BYTES_MAX (32768 * GIB) /* PostgreSQL's own limit. It does not tell how full its disk is */
#define SPACE_FRESH_FOR (500 * MILLISECOND)
#define VIEW_CACHE_BYTES (32 * MIB)

#define STALE "RAISE 'another server has come first' USING ERRCODE = '" PG_STALE "';"

static const char schema[] =
	"SELECT pg_advisory_xact_lock(x'736865656e'::bigint);"
	"CREATE TABLE IF NOT EXISTS sheen_rows (key bytea PRIMARY KEY, value bytea NOT NULL)"
	" WITH (fillfactor = 90, toast_tuple_target = 8160, vacuum_truncate = off,"
	"  autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_threshold = 100000,"
	"  autovacuum_analyze_threshold = 1000000);"
	"ALTER TABLE sheen_rows ALTER value SET STORAGE EXTERNAL;"
	"CREATE OR REPLACE PROCEDURE sheen_commit_1(guard_key bytea, guard_value bytea, guard_next bytea,\n"
	"  fence_key bytea, fence bytea, also_keys bytea[], also_values bytea[], erased bytea[],\n"
	"  new_keys bytea[], new_values bytea[], keys bytea[], vals bytea[]) LANGUAGE plpgsql AS $$\n"
	"BEGIN\n"
	" IF fence_key IS NOT NULL THEN\n"
	"  PERFORM FROM sheen_rows\n"
	"   WHERE key = fence_key AND substr(value, 9, length(fence)) = fence FOR SHARE;\n"
	"  IF NOT FOUND THEN " STALE " END IF;\n"
	" END IF;\n"
	" IF guard_value IS NOT NULL THEN\n"
	"  UPDATE sheen_rows SET value = coalesce(guard_next, value)\n"
	"   WHERE key = guard_key AND value = guard_value;\n"
	"  IF NOT FOUND THEN " STALE " END IF;\n"
	" ELSIF guard_key IS NOT NULL THEN\n"
	"  INSERT INTO sheen_rows VALUES (guard_key, coalesce(guard_next, '')) ON CONFLICT DO NOTHING;\n"
	"  IF NOT FOUND THEN " STALE " END IF;\n"
	"  IF guard_next IS NULL THEN DELETE FROM sheen_rows WHERE key = guard_key; END IF;\n"
	" END IF;\n"
	" IF also_keys IS NOT NULL THEN\n"
	"  FOR i IN 1 .. cardinality(also_keys) LOOP\n"
	"   PERFORM FROM sheen_rows WHERE key = also_keys[i] AND value = also_values[i] FOR UPDATE;\n"
	"   IF NOT FOUND THEN " STALE " END IF;\n"
	"  END LOOP;\n"
	" END IF;\n"
	" IF erased IS NOT NULL THEN DELETE FROM sheen_rows WHERE key = ANY (erased); END IF;\n"
	" IF new_keys IS NOT NULL THEN\n"
	"  INSERT INTO sheen_rows SELECT unnest(new_keys), unnest(new_values);\n"
	" END IF;\n"
	" IF keys IS NOT NULL THEN\n"
	"  INSERT INTO sheen_rows SELECT unnest(keys), unnest(vals)\n"
	"   ON CONFLICT (key) DO UPDATE SET value = excluded.value;\n"
	" END IF;\n"
	" COMMIT;\n"
	"END $$";

static const struct pg_statement commit_statement = {
	0, "CALL sheen_commit_1($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)", PG_ARGUMENTS};
/* The witness is the row with no key. */
static const struct pg_statement scan_statement = {
	1,
	"SELECT ''::bytea, value FROM sheen_rows WHERE key = $3 UNION ALL"
	" (SELECT key, value FROM sheen_rows WHERE key >= $1 ORDER BY key LIMIT $2::integer)",
	3};
/* While any standby is named, no commit returns before one has it. */
static const struct pg_statement space_statement = {
	2,
	"SELECT pg_total_relation_size('sheen_rows'), current_setting('synchronous_standby_names') = '',"
	" current_setting('fsync') = 'off'",
	0};

static const struct pg_statement fill_statement = {
	3,
	"INSERT INTO sheen_rows SELECT unnest($1::bytea[]), unnest($2::bytea[])"
	" ON CONFLICT (key) DO UPDATE SET value = excluded.value",
	2};

struct postgres {
	struct engine engine;
	struct pg_pool *pool;
	struct lock lock;
	struct engine_space space;
	int64_t space_until;
	struct pg_conn *replacing; /* while set, every view and change is part of its transaction */
};

struct view {
	struct engine_view view;
	struct pg_conn *conn;
	struct cache *cache;
};

static struct postgres *postgres_of(struct engine *e)
{
	return CONTAINER_OF(e, struct postgres, engine);
}

static struct view *view_of(struct engine_view *v)
{
	return CONTAINER_OF(v, struct view, view);
}

static struct slice field(const PGresult *r, int row, int column)
{
	return (struct slice){(const uint8_t *)pq.getvalue(r, row, column),
			      (size_t)pq.getlength(r, row, column)};
}

static int take_page(const PGresult *r, struct slice from, size_t limit, struct slice witness,
		     struct engine_page *out)
{
	struct engine_page stored = {.rows = mem_resize(NULL, (size_t)pq.ntuples(r), sizeof(*stored.rows))};

	for (int i = 0; i < pq.ntuples(r); i++) {
		struct engine_row row = {.key = field(r, i, 0), .value = field(r, i, 1)};

		if (row.key.len)
			stored.rows[stored.count++] = row;
		else if (pg_decode_row(witness, row.value, &row) == 0 && !row.damaged)
			stored.witness = row.value;
	}
	stored.last = stored.count < limit;
	int rc = pg_decode_page(&stored, from, out);
	bool damaged = rc < 0 || out->count < stored.count;

	for (size_t i = 0; !damaged && i < out->count; i++)
		damaged = out->rows[i].damaged;
	if (damaged)
		log_error("a row of the table sheen_rows is damaged");
	free(stored.rows);
	return rc;
}

static int scan_on(struct pg_conn *c, struct slice from, size_t limit, struct slice witness,
		   struct engine_page *out)
{
	uint32_t count = htobe32((uint32_t)limit);
	struct slice parameters[] = {
		from.len ? from : slice_of(""), {(const uint8_t *)&count, sizeof(count)}, witness};
	PGresult *r;
	int rc = pg_run(c, &scan_statement, parameters, &r);

	if (rc < 0)
		return rc == -EIO ? rc : -ENOTCONN;
	rc = pq.nfields(r) == 2 ? take_page(r, from, limit, witness, out) : -EIO;
	pq.clear(r);
	return rc;
}

static int scan(struct engine *e, struct slice from, size_t limit, struct slice witness,
		struct engine_page *out)
{
	struct pg_conn *c;
	int rc = pg_take(postgres_of(e)->pool, &c);

	if (rc < 0)
		return rc;
	rc = scan_on(c, from, limit, witness, out);
	pg_give_back(c);
	return rc;
}

static int fetch_for_view(void *conn, struct slice from, size_t limit, struct engine_page *out)
{
	return scan_on(conn, from, limit, (struct slice){0}, out);
}

static int begin(struct engine *e, const char *sql, struct pg_conn **out)
{
	int rc = pg_take(postgres_of(e)->pool, out);

	if (rc == 0 && (rc = pg_run_script(*out, sql, NULL)) < 0)
		pg_give_back(*out);
	return rc;
}

static int view_open(struct engine *e, struct engine_view **out)
{
	/* It is taken by the first query. */
	static const char snapshot[] = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT";
	struct view v = {.view.engine = e, .conn = postgres_of(e)->replacing};
	int rc = v.conn ? 0 : begin(e, snapshot, &v.conn);

	if (rc < 0)
		return rc;
	v.cache = cache_new(VIEW_CACHE_BYTES, fetch_for_view, v.conn);
	*out = mem_copy(&v, sizeof(v));
	return 0;
}

static void view_close(struct engine_view *view)
{
	struct view *v = view_of(view);

	if (v->conn != postgres_of(view->engine)->replacing) {
		(void)pg_run_script(v->conn, "COMMIT", NULL);
		pg_give_back(v->conn);
	}
	cache_free(v->cache);
	free(v);
}

static void view_release(struct engine_view *v)
{
	cache_trim(view_of(v)->cache);
}

static int get(struct engine_view *v, struct slice key, struct slice *value)
{
	return cache_get(view_of(v)->cache, key, value);
}

static int seek(struct engine_view *v, struct slice from, size_t prefix, struct slice *key,
		struct slice *value)
{
	return cache_seek(view_of(v)->cache, from, prefix, key, value);
}

static int put_rows(struct pg_conn *c, const struct buf arguments[PG_ARGUMENTS])
{
	struct slice parameters[] = {buf_slice(&arguments[PG_KEYS]), buf_slice(&arguments[PG_VALUES])};

	for (size_t i = 0; i < PG_KEYS; i++)
		if (arguments[i].len)
			return -EINVAL;
	failpoint_before(STEP_COMMIT);
	return pg_run(c, &fill_statement, parameters, NULL);
}

static int commit_on(struct engine *e, const struct engine_batch *batch, const struct engine_terms *terms)
{
	struct buf arguments[PG_ARGUMENTS];
	struct slice parameters[PG_ARGUMENTS];
	struct pg_conn *c;
	int rc = pg_encode_batch(batch, terms, arguments);

	if (rc == 0 && postgres_of(e)->replacing) {
		rc = put_rows(postgres_of(e)->replacing, arguments);
	} else if (rc == 0 && (rc = pg_take(postgres_of(e)->pool, &c)) == 0) {
		for (size_t i = 0; i < PG_ARGUMENTS; i++)
			parameters[i] = buf_slice(&arguments[i]);
		failpoint_before(STEP_COMMIT);
		rc = pg_run(c, &commit_statement, parameters, NULL);
		failpoint_after(STEP_COMMIT);
		pg_give_back(c);
	}
	for (size_t i = 0; i < PG_ARGUMENTS; i++)
		buf_free(&arguments[i]);
	return rc;
}

static int commit(struct engine *e, const struct engine_batch *batch)
{
	return commit_on(e, batch, &(struct engine_terms){0});
}

static bool is_true(struct slice value)
{
	return value.len == 1 && value.data[0];
}

static int ask_space(struct pg_pool *pool, struct engine_space *out)
{
	struct pg_conn *c;
	uint64_t used = 0;
	PGresult *r;
	int rc = pg_take(pool, &c);

	if (rc < 0)
		return rc;
	rc = pg_run(c, &space_statement, NULL, &r);
	pg_give_back(c);
	if (rc < 0)
		return rc;
	if (field(r, 0, 0).len == sizeof(used))
		memcpy(&used, field(r, 0, 0).data, sizeof(used));
	out->used = be64toh(used);
	out->available = TABLE_BYTES_MAX - MIN(out->used, TABLE_BYTES_MAX);
	out->hazards = (is_true(field(r, 0, 1)) ? HAZARD_NO_STANDBY : 0) |
		       (is_true(field(r, 0, 2)) ? HAZARD_NO_FSYNC : 0);
	pq.clear(r);
	return 0;
}

static int space(struct engine *e, struct engine_space *out)
{
	struct postgres *db = postgres_of(e);

	lock_take(&db->lock);
	bool fresh = clock_now() < db->space_until;

	*out = db->space;
	lock_drop(&db->lock);
	if (fresh)
		return 0;
	int rc = ask_space(db->pool, out);

	if (rc < 0)
		return rc;
	lock_take(&db->lock);
	db->space = *out;
	db->space_until = clock_now() + SPACE_FRESH_FOR;
	lock_drop(&db->lock);
	return 0;
}

static void close_engine(struct engine *e)
{
	struct postgres *db = postgres_of(e);

	pg_pool_close(db->pool);
	lock_destroy(&db->lock);
	free(db);
}

int engine_postgres_empty(struct engine *e)
{
	struct pg_conn *replacing = postgres_of(e)->replacing, *c = replacing;
	int rc = replacing ? 0 : pg_take(postgres_of(e)->pool, &c);

	if (rc < 0)
		return rc;
	rc = pg_run_script(c, "TRUNCATE sheen_rows", NULL);
	if (!replacing)
		pg_give_back(c);
	return rc;
}

int engine_postgres_drop(struct engine *e, struct fault *f)
{
	struct pg_conn *c;
	int rc = pg_take(postgres_of(e)->pool, &c);

	if (rc < 0)
		return fault_set(f, rc, "PostgreSQL hung up; see its log");
	rc = pg_run_script(c, "DROP PROCEDURE IF EXISTS sheen_commit_1; DROP TABLE IF EXISTS sheen_rows",
			   NULL);
	if (rc < 0)
		fault_set(f, rc, "cannot drop the table sheen_rows: %.600s", pg_failure(c));
	pg_give_back(c);
	return rc;
}

int engine_postgres_replace(struct engine *e, int (*fill)(void *context, struct engine *e, struct fault *f),
			    void *context, struct fault *f)
{
	struct pg_conn *c;
	int rc = begin(e, "BEGIN; LOCK TABLE sheen_rows", &c);

	if (rc < 0)
		return fault_set(f, rc, "cannot lock the table sheen_rows; stop whatever is using it");
	postgres_of(e)->replacing = c;
	rc = fill(context, e, f);
	postgres_of(e)->replacing = NULL;
	if (rc < 0)
		(void)pg_run_script(c, "ROLLBACK", NULL);
	else if ((rc = pg_run_script(c, "COMMIT", NULL)) < 0)
		fault_set(f, rc, "cannot commit to PostgreSQL: %.600s; run this again", pg_failure(c));
	pg_give_back(c);
	return rc;
}

static int find_table(struct pg_conn *c, bool create, struct fault *f)
{
	PGresult *r;
	int rc = pg_run_script(c, "SELECT WHERE to_regclass('sheen_rows') IS NOT NULL", &r);

	if (rc < 0)
		return fault_set(f, rc, "cannot use PostgreSQL: %s", pg_failure(c));
	bool found = pq.ntuples(r) > 0;

	pq.clear(r);
	if (!found && !create)
		return fault_set(f, -ENOENT,
				 "the database holds no file system; check the URL given with --engine");
	if (!found && pg_run_script(c, schema, NULL) < 0)
		return fault_set(f, -EACCES,
				 "cannot create Sheen's table: %s; give a database that this user owns",
				 pg_failure(c));
	return 0;
}

int engine_postgres_open(const char *url, bool create, struct engine **out, struct fault *f)
{
	static const struct engine_ops ops = {
		.view_open = view_open,
		.view_close = view_close,
		.get = get,
		.seek = seek,
		.commit = commit,
		.space = space,
		.close = close_engine,
		.view_release = view_release,
		.scan = scan,
		.commit_on = commit_on,
	};
	struct pg_pool *pool;
	struct pg_conn *c;
	int rc;

	if ((rc = postgres_check_url(url, f)) < 0 || (rc = pg_pool_open(url, &pool, f)) < 0)
		return rc;
	if ((rc = pg_take(pool, &c)) < 0) {
		fault_set(f, rc, "PostgreSQL hung up; see its log");
	} else {
		rc = find_table(c, create, f);
		pg_give_back(c);
	}
	if (rc < 0) {
		pg_pool_close(pool);
		return rc;
	}
	struct postgres *db = mem_alloc(sizeof(*db));

	*db = (struct postgres){.engine.ops = &ops, .pool = pool};
	lock_init(&db->lock);
	*out = &db->engine;
	return 0;
}

int postgres_check_url(const char *url, struct fault *f)
{
	if (strncmp(url, "postgresql://", 13) != 0 && strncmp(url, "postgres://", 11) != 0)
		return fault_set(f, -EINVAL,
				 "--engine takes lmdb, or postgresql://USER@HOST[,HOST...]/DATABASE");
	if (strlen(url) >= POSTGRES_URL_SIZE)
		return fault_set(f, -EINVAL,
				 "the engine's URL is over %d bytes; put its parameters in a service file",
				 POSTGRES_URL_SIZE - 1);
	/* libpq would take part of such a password for a host or a database, and name that in its errors. */
	const char *rest = strstr(url, "//") + 2, *at = strrchr(rest, '@');

	if ((at && rest + strcspn(rest, "@/?") != at) || url[strcspn(url, " \t\r\n")])
		return fault_set(
			f, -EINVAL,
			"the engine's URL has a space, @, / or ? out of place; within a name or password, "
			"write them as %%20, %%40, %%2F and %%3F");
	return 0;
}
