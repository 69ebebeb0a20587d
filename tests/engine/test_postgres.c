#include "base/mem.h"
#include "base/sys.h"
#include "engine/fenced.h"
#include "engine/postgres.h"
#include "engine/rows.h"
#include "engine/store.h"
#include "support/postgres.h"

#include <errno.h>
#include <stdio.h>

static const struct slice owner = {(const uint8_t *)"~owner", 6};

static int flush(struct store *s)
{
	store_keep(s);
	store_seal(s);
	int rc = store_commit(s);

	if (rc == 0)
		store_finish(s);
	return rc;
}

static void damage_is_an_error_and_never_an_absence(void **state)
{
	struct engine *e = *state;

	for (char key[] = "a"; key[0] <= 'g'; key[0]++)
		assert_int_equal(put(e, key, "value"), 0);
	postgres_sql("UPDATE sheen_rows SET value = set_byte(value, 10, 0) WHERE key = 'b';"
		     "UPDATE sheen_rows SET key = 'ee' WHERE key = 'e'");
	assert_int_equal(check(e, "a", "value"), 0);
	assert_int_equal(check(e, "aa", ""), -ENOENT);
	assert_int_equal(check(e, "b", "value"), -EIO);
	assert_int_equal(check(e, "d", "value"), 0);
	assert_int_equal(check(e, "e", "value"), -EIO);
	assert_int_equal(check(e, "ee", "value"), -EIO);
	assert_int_equal(check(e, "f", "value"), 0);
}

static void a_deposed_owner_reads_and_writes_nothing_more(void **state)
{
	struct engine *e = *state;
	struct store *old, *successor;
	struct engine_view *v;
	struct slice value;

	assert_int_equal(store_open(e, owner, &old), 0);
	struct engine *fenced = engine_fenced(e, owner, store_epoch(old));

	assert_int_equal(flush(old), 0);
	assert_int_equal(put(fenced, "map", "1"), 0);
	assert_int_equal(store_open(e, owner, &successor), 0);
	assert_int_equal(put(fenced, "map", "2"), -ESTALE);
	assert_int_equal(fenced->ops->view_open(fenced, &v), -ESTALE);
	assert_int_equal(check(e, "map", "1"), 0);
	assert_int_equal(store_get(old, slice_of("map"), &value), -ENOTCONN);
	store_close(old);
	store_close(successor);
	fenced->ops->close(fenced);
}

static void a_read_that_fails_lets_no_outcome_be_known(void **state)
{
	struct engine *e = *state;
	struct slice value;
	struct store *s;

	assert_int_equal(put(e, "a", "1"), 0);
	assert_int_equal(store_open(e, owner, &s), 0);
	postgres_stop();
	assert_int_equal(store_get(s, slice_of("a"), &value), -ENOTCONN);
	store_undo(s);
	assert_int_equal(store_take_needs(s), store_open_group(s));
	postgres_start(NULL);
	store_put(s, slice_of("a"), slice_of("2"));
	assert_int_equal(flush(s), -ENOTCONN);
	store_close(s);
	assert_int_equal(check(e, "a", "1"), 0);
}

static void cancel_the_wait(void *arg)
{
	(void)arg;
	while (!*postgres_sql(
		"SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))
		clock_sleep(10 * MILLISECOND);
}

static uint8_t hazards_after_restart(const char *setting, struct engine **out)
{
	struct engine_space space;

	(*out)->ops->close(*out);
	postgres_stop();
	postgres_start(setting);
	assert_int_equal(engine_postgres_open(postgres_url(), false, out, NULL), 0);
	assert_int_equal((*out)->ops->space(*out, &space), 0);
	return space.hazards;
}

static void a_commit_that_no_standby_has_is_not_acknowledged(void **state)
{
	struct engine **e = (struct engine **)state;
	struct thread *canceller;

	postgres_sql("ALTER ROLE sheen SET synchronous_commit = off");
	assert_int_equal(hazards_after_restart("synchronous_standby_names=absent", e), 0);
	assert_int_equal(thread_start("canceller", cancel_the_wait, NULL, &canceller), 0);
	assert_int_equal(put(*e, "a", "1"), -ENOTCONN);
	thread_join(canceller);
	assert_int_equal(hazards_after_restart("fsync=off", e), HAZARD_NO_STANDBY | HAZARD_NO_FSYNC);
}

static void no_complaint_quotes_a_password(void **state)
{
	static const char *const urls[] = {"postgresql://u:se@cret@/db?host=/none",
					   "postgresql://u:se/cret@/db?host=/none",
					   "postgresql://u:secret%zz@/db?host=/none",
					   "postgresql://u:secret@/db?hots=x",
					   "postgresql://u:secret@/db?host=/none",
					   "postgresql:///db?host=/none&password=se&cret",
					   "mysql://u:secret@/db",
					   "password=secret"};
	struct engine *e;
	struct fault f;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(urls); i++) {
		assert_true(engine_postgres_open(urls[i], true, &e, &f) < 0);
		assert_null(strstr(f.text, "cret"));
	}
}

#define postgres_test(test) cmocka_unit_test_setup_teardown(test, postgres_setup, engine_teardown)

static int run(void)
{
	const struct CMUnitTest tests[] = {
		postgres_test(damage_is_an_error_and_never_an_absence),
		postgres_test(a_deposed_owner_reads_and_writes_nothing_more),
		postgres_test(a_read_that_fails_lets_no_outcome_be_known),
		postgres_test(a_commit_that_no_standby_has_is_not_acknowledged),
		cmocka_unit_test(no_complaint_quotes_a_password),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
	return with_postgres(run);
}
