#include "mgs/edits.h"
#include "mgs/join.h"
#include "rpc/manager.h"
#include "support/scratch.h"
#include "support/storage_rig.h"

#include <errno.h>
#include <string.h>

#define NEW TARGET_INDEX_NONE

/* Returns the index that the target with this id gets, or an error. */
static int join_at(const struct address *manager, const struct key *key, uint8_t id, uint32_t index,
		   uint16_t port)
{
	struct joining_target t = {{id}, index, 0};
	struct mgs_join m = {.address = {"10.0.0.1", port}, .count = 1, .targets = &t};
	int rc = manager_join(manager, key, 10 * SECOND, &m, NULL);

	if (rc == 0)
		assert_in_range(m.clock, clock_wall() - 10 * SECOND, clock_wall());
	return rc < 0 ? rc : (int)t.index;
}

static int join(struct storage_rig *r, uint8_t id, uint32_t index, uint16_t port)
{
	return join_at(&r->manager, &r->admin, id, index, port);
}

static void expect_map(struct storage_rig *r, uint64_t version, uint32_t count, uint16_t first_port)
{
	struct cluster_map map;

	assert_int_equal(manager_fetch_map(&r->manager, &r->client, 10 * SECOND, &map, NULL), 0);
	assert_int_equal(map.version, version);
	assert_int_equal(map.count, count);
	if (count > 0) {
		assert_string_equal(map.targets[0].address.host, "10.0.0.1");
		assert_int_equal(map.targets[0].address.port, first_port);
	}
	cluster_map_free(&map);
}

static void indexes_are_dense_lasting_and_given_once(void **state)
{
	struct storage_rig *r = *state;

	expect_map(r, 0, 0, 0);
	assert_int_equal(join(r, 'a', NEW, 1), 0);
	assert_int_equal(join(r, 'b', NEW, 1), 1);
	assert_int_equal(join(r, 'a', NEW, 1), 0);
	assert_int_equal(join(r, 'b', 1, 1), 1);
	expect_map(r, 2, 2, 1);
	rig_stop_manager(r);
	rig_start_manager(r);
	assert_int_equal(join(r, 'a', 0, 7), 0);
	rig_stop_manager(r);
	rig_start_manager(r);
	expect_map(r, 3, 2, 7);
	assert_int_equal(join(r, 'b', NEW, 1), 1);
	assert_int_equal(join(r, 'c', NEW, 1), 2);
}

static void a_refused_join_changes_nothing(void **state)
{
	struct storage_rig *r = *state;
	struct joining_target twins[] = {{{'x'}, NEW, 0}, {{'x'}, NEW, 0}};
	struct mgs_join m = {.address = {"10.0.0.1", 2}, .count = 2, .targets = twins};
	struct fault f;

	assert_int_equal(join(r, 'a', NEW, 1), 0);
	assert_int_equal(join(r, 'b', NEW, 1), 1);
	assert_int_equal(join(r, 'a', 1, 2), -EINVAL);
	assert_int_equal(join(r, 'x', 0, 2), -EINVAL);
	assert_int_equal(join(r, 'x', 2, 2), -EINVAL);
	assert_int_equal(join(r, 'a', 0, 0), -EINVAL);
	assert_int_equal(join_at(&r->manager, &r->client, 'x', NEW, 2), -EPERM);
	assert_int_equal(manager_join(&r->manager, &r->admin, 10 * SECOND, &m, &f), -EINVAL);
	assert_contains(f.text, "both target 2");
	expect_map(r, 2, 2, 1);
}

static void a_target_stays_with_a_server_that_lives(void **state)
{
	struct storage_rig *r = *state;

	assert_int_equal(join(r, 'a', NEW, 1), 0);
	assert_int_equal(join(r, 'a', 0, 2), -EAGAIN);
	assert_int_equal(join(r, 'a', 0, 2), -EAGAIN);
	assert_int_equal(join(r, 'a', 0, 1), 0);
	assert_int_equal(join(r, 'a', 0, 2), -EINVAL);
	assert_int_equal(join(r, 'a', 0, 2), -EAGAIN);
	expect_map(r, 1, 1, 1);
}

static void a_target_leaves_a_server_that_is_silent(void **state)
{
	struct cluster_target target = {.address = {"", 1}};
	struct cluster_map map = {.count = 1, .targets = &target};
	struct mgs_join m = {.address = {"", 2}, .count = 1, .targets = &(struct joining_target){.index = 0}};
	struct tenure tenure = {.joined_at = 1};

	(void)state;
	assert_int_equal(join_check_tenure(&map, &tenure, &m, TENURE_TIME, NULL), -EAGAIN);
	assert_int_equal(join_check_tenure(&map, &tenure, &m, TENURE_TIME + 1, NULL), 0);
}

static void a_target_that_is_active_again_is_not_retired(void **state)
{
	struct cluster_target targets[2] = {{.state = TARGET_ACTIVE}, {.state = TARGET_ACTIVE}};
	struct cluster_map map = {.count = 2, .targets = targets};
	struct map_edit edit = {.kind = MAP_RETIRE};

	(void)state;
	assert_int_equal(edit_apply(&map, &edit, NULL), -ECANCELED);
	assert_int_equal(targets[0].state, TARGET_ACTIVE);
	targets[0].state = TARGET_DRAINING;
	assert_int_equal(edit_apply(&map, &edit, NULL), 1);
	assert_int_equal(targets[0].state, TARGET_REMOVED);
	assert_int_equal(edit_apply(&map, &edit, NULL), 0);
}

static void the_map_has_a_limit(void **state)
{
	struct storage_rig *r = *state;
	struct mgs_join m = {.address = {"10.0.0.1", 1}, .count = TARGETS_MAX};

	m.targets = mem_zalloc(m.count * sizeof(*m.targets));
	for (uint32_t i = 0; i < m.count; i++)
		m.targets[i] = (struct joining_target){{(uint8_t)i, (uint8_t)(i >> 8), 1}, NEW, 0};
	assert_int_equal(manager_join(&r->manager, &r->admin, 120 * SECOND, &m, NULL), 0);
	assert_int_equal(m.targets[TARGETS_MAX - 1].index, TARGETS_MAX - 1);
	assert_int_equal(join(r, 'a', NEW, 1), -ENOSPC);
	rig_stop_manager(r);
	rig_start_manager(r);
	expect_map(r, 1, TARGETS_MAX, 1);
	free(m.targets);
}

static void two_managers_on_one_engine_never_share_an_index(void **state)
{
	struct storage_rig *r = *state;
	struct storage_rig second = {.admin = r->admin, .engine = r->engine, .manager = {"127.0.0.1", 0}};

	rig_start_manager(&second);
	assert_int_equal(join(r, 'a', NEW, 1), 0);
	assert_int_equal(join(&second, 'b', NEW, 1), 1);
	assert_int_equal(join(r, 'b', 1, 1), 1);
	assert_int_equal(join(r, 'c', NEW, 1), 2);
	rig_stop_manager(&second);
}

static const struct engine_ops *real_ops;
static atomic_int commits;
static atomic_bool commits_fail;

static int watched_commit(struct engine *e, const struct engine_batch *batch)
{
	commits++;
	return commits_fail ? -EIO : real_ops->commit(e, batch);
}

static void only_a_change_is_committed_and_only_a_commit_is_seen(void **state)
{
	struct storage_rig *r = *state;
	static struct engine_ops watched;

	real_ops = r->engine->ops;
	watched = *real_ops;
	watched.commit = watched_commit;
	r->engine->ops = &watched;
	for (int i = 0; i < 3; i++)
		assert_int_equal(join(r, 'a', NEW, 1), 0);
	assert_int_equal(commits, 1);
	commits_fail = true;
	assert_int_equal(join(r, 'b', NEW, 1), -EIO);
	expect_map(r, 1, 1, 1);
	commits_fail = false;
	assert_int_equal(join(r, 'c', NEW, 1), 1);
}

static void a_wildcard_host_becomes_the_callers(void **state)
{
	static const char *const cases[][3] = {
		{"", "10.1.2.3", "10.1.2.3"},	 {"0.0.0.0", "fd00::7", "fd00::7"},
		{"::", "127.0.0.1", ""},	 {"", "::1", ""},
		{"", "::ffff:127.0.0.2", ""},	 {"oss1", "10.1.2.3", "oss1"},
		{"10.9.9.9", "::1", "10.9.9.9"},
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct address a = {.port = 1};

		memcpy(a.host, cases[i][0], strlen(cases[i][0]));
		join_resolve_host(&a, cases[i][1]);
		assert_string_equal(a.host, cases[i][2]);
	}
}

/* Flips a bit of the superblock's row. */
static void edit_superblock(struct engine *e, size_t at)
{
	struct engine_write row = {.key = slice_of("Fsuper")};
	struct engine_view *v;

	assert_int_equal(e->ops->view_open(e, &v), 0);
	assert_int_equal(e->ops->get(v, row.key, &row.value), 0);
	uint8_t *edited = mem_copy(row.value.data, row.value.len);
	e->ops->view_close(v);
	edited[at] ^= 2;
	row.value.data = edited;
	assert_int_equal(e->ops->commit(e, &(struct engine_batch){.writes = &row, .count = 1}), 0);
	free(edited);
}

static void expect_refusal(struct engine *e, const struct key *key, int error, const char *words)
{
	struct fault f = {{0}};
	struct mgs *m = NULL;

	assert_int_equal(mgs_open(e, key, &m, &f), error);
	assert_contains(f.text, words);
}

static void only_our_own_superblock_is_opened(void **state)
{
	struct storage_rig *r = *state;
	char *dir = scratch_new();
	struct engine *empty;
	struct key stranger;

	assert_int_equal(engine_lmdb_open(dir, true, &empty, NULL), 0);
	expect_refusal(empty, &r->admin, -ENOENT, "no file system");
	empty->ops->close(empty);
	scratch_free(dir);

	key_generate("rig", &stranger);
	assert_int_equal(mgs_format(r->engine, &stranger, 1, NULL), -EEXIST);
	expect_refusal(r->engine, &stranger, -EKEYREJECTED, "another file system");
	expect_refusal(r->engine, &r->client, -EPERM, "admin key");
	edit_superblock(r->engine, 11);
	expect_refusal(r->engine, &r->admin, -EPROTONOSUPPORT, "newer features");
	edit_superblock(r->engine, 0);
	expect_refusal(r->engine, &r->admin, -EPROTONOSUPPORT, "format 3");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORAGE_TEST(indexes_are_dense_lasting_and_given_once),
		STORAGE_TEST(a_refused_join_changes_nothing),
		STORAGE_TEST(a_target_stays_with_a_server_that_lives),
		cmocka_unit_test(a_target_leaves_a_server_that_is_silent),
		cmocka_unit_test(a_target_that_is_active_again_is_not_retired),
		STORAGE_TEST(the_map_has_a_limit),
		STORAGE_TEST(two_managers_on_one_engine_never_share_an_index),
		STORAGE_TEST(only_a_change_is_committed_and_only_a_commit_is_seen),
		STORAGE_TEST(a_wildcard_host_becomes_the_callers),
		STORAGE_TEST(only_our_own_superblock_is_opened),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
