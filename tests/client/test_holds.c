/* A hold keeps a file that has lost its names, but only if it reaches the server in time. */
#include "client/files.h"
#include "client/inodes.h"
#include "support/metadata_rig.h"
#include "support/unit.h"

#include <errno.h>
#include <sys/stat.h>

#define PATIENCE (60 * SECOND)

static uint64_t make_file(struct client *c, const char *name)
{
	struct client_entry e;

	assert_int_equal(
		client_create(c, INO_ROOT, slice_of(name), &(struct client_new){.mode = S_IFREG | 0644}, &e),
		0);
	client_forget(c, e.attr.ino, 1);
	return e.attr.ino;
}

/* What happens when a grant arrives that our release has crossed. */
static int open_after_a_crossing(struct client *c, uint64_t ino)
{
	struct client_file *f;

	lock_take(&c->lock);
	struct inode *inode = inode_pin(inode_find(c, ino));

	inode_invalidate(c, inode);
	inode_rehold(c, inode);
	lock_drop(&c->lock);
	int rc = client_file_open(c, ino, 0, &f);

	if (rc == 0)
		client_file_close(c, f);
	lock_take(&c->lock);
	inode_unpin(c, inode);
	lock_drop(&c->lock);
	return rc;
}

static bool is_stored(const struct metadata_rig *r, uint64_t ino)
{
	struct row_key key = row_key1(TABLE_INODE, ino);
	struct engine_view *v;
	struct slice value;

	assert_int_equal(r->ops.view_open(r->config.engine, &v), 0);
	int rc = r->ops.get(v, row_key_slice(&key), &value);

	r->ops.view_close(v);
	return rc == 0;
}

static void a_file_that_went_between_two_holds_does_not_open(void **state)
{
	struct metadata_rig *r = metadata_rig_new();
	struct client_entry e;

	(void)state;
	metadata_rig_serve(r);
	struct client *remover = metadata_rig_client(r), *reader = metadata_rig_client(r);
	uint64_t kept = make_file(remover, "kept"), gone = make_file(remover, "gone");

	assert_int_equal(client_lookup(reader, INO_ROOT, slice_of("kept"), &e), 0);
	assert_int_equal(client_lookup(reader, INO_ROOT, slice_of("gone"), &e), 0);
	assert_true(is_stored(r, gone));
	assert_int_equal(client_remove(remover, INO_ROOT, slice_of("gone"), false), 0);
	assert_int_equal(client_close(remover), 0);
	for (int64_t deadline = clock_now() + PATIENCE; is_stored(r, gone); clock_sleep(10 * MILLISECOND))
		assert_true(clock_now() < deadline);

	assert_int_equal(open_after_a_crossing(reader, kept), 0);
	assert_int_equal(open_after_a_crossing(reader, gone), -ESTALE);

	assert_int_equal(client_close(reader), 0);
	metadata_rig_stop(r);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_that_went_between_two_holds_does_not_open)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
