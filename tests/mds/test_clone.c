/* Two clients and a metadata server whose commits can be held back. */
#include "base/sys.h"
#include "client/files.h"
#include "support/metadata_rig.h"
#include "support/unit.h"

#include <stdatomic.h>
#include <sys/stat.h>

static const struct engine_ops *real_ops;
static atomic_bool holding, truncated;
static struct client *cloner, *other;
static uint64_t source;

static int held_commit(struct engine *e, const struct engine_batch *batch)
{
	while (holding)
		clock_sleep(MILLISECOND);
	return real_ops->commit(e, batch);
}

static struct client_file *make_file(struct client *c, const char *name, uint64_t *ino)
{
	struct client_new what = {.mode = S_IFREG | 0644};
	struct client_entry e;
	struct client_file *f;

	assert_int_equal(client_create(c, INO_ROOT, slice_of(name), &what, &e), 0);
	assert_int_equal(client_file_open(c, e.attr.ino, OPEN_WRITE, &f), 0);
	assert_int_equal(client_allocate(c, f, 0, 100, 0), 0);
	*ino = e.attr.ino;
	return f;
}

static void truncate_source(void *arg)
{
	struct client_entry e;

	(void)arg;
	truncated = client_edit(other, source, &(struct attr_edit){.fields = SET_SIZE}, &e) == 0;
}

static void race_clone_and_truncation(void)
{
	uint64_t copy;
	struct client_file *from, *to = make_file(cloner, "to", &copy);
	struct client_entry e;
	struct thread *truncater;

	client_file_close(other, make_file(other, "from", &source));
	assert_int_equal(client_lookup(cloner, INO_ROOT, slice_of("from"), &e), 0);
	assert_int_equal(client_file_open(cloner, source, 0, &from), 0);
	/* After one clone, the next needs nothing from the server. */
	assert_int_equal(client_clone(cloner, from, 0, to, 0, 100, false), 100);
	assert_int_equal(client_sync(cloner), 0);
	holding = true;
	assert_int_equal(client_clone(cloner, from, 0, to, 0, 100, false), 100);
	assert_int_equal(thread_start("truncate", truncate_source, NULL, &truncater), 0);
	clock_sleep(500 * MILLISECOND);
	bool overtook = truncated;

	holding = false;
	thread_join(truncater);
	assert_true(truncated);
	assert_false(overtook);
	client_file_close(cloner, from);
	client_file_close(cloner, to);
}

/* If it did not wait, a crash would leave two logs whose order matters, and nothing to tell the order. */
static void a_lease_on_the_source_waits_for_the_clone_to_commit(void **state)
{
	struct metadata_rig *r = metadata_rig_new();

	(void)state;
	real_ops = r->real_ops;
	r->ops.commit = held_commit;
	metadata_rig_serve(r);
	cloner = metadata_rig_client(r);
	other = metadata_rig_client(r);

	race_clone_and_truncation();

	assert_int_equal(client_close(cloner), 0);
	assert_int_equal(client_close(other), 0);
	metadata_rig_stop(r);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_lease_on_the_source_waits_for_the_clone_to_commit)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
