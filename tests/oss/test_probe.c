#include "rpc/probe.h"
#include "support/storage_rig.h"

#include <errno.h>

static int probe(struct storage_rig *r, enum probe_kind kind)
{
	uint64_t rate = 0;
	int rc = probe_targets(r->as_client, (struct probe){kind, 20}, &rate);

	assert_true(rc < 0 || rate > 0);
	return rc;
}

static void only_the_probe_of_the_disks_reads_them(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 0);

	assert_int_equal(probe(r, PROBE_DISK), -ENODATA);
	assert_int_equal(rig_put(r, 2, 1, 5 * MIB, 2 * MIB), 0);
	assert_int_equal(probe(r, PROBE_DISK), 0);
	r->disk.read_error = -EIO;
	assert_int_equal(probe(r, PROBE_DISK), -EIO);
	assert_int_equal(probe(r, PROBE_NETWORK), 0);
	r->disk.read_error = 0;
	assert_int_equal(rig_get(r, 2, 1, 5 * MIB, 2 * MIB), 0);
}

static void a_probe_needs_every_server(void **state)
{
	struct storage_rig *r = rig_with_targets(state, 0);

	assert_int_equal(probe(r, PROBE_NETWORK), 0);
	rig_stop_storage(r);
	assert_int_equal(probe(r, PROBE_NETWORK), -EHOSTUNREACH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORAGE_TEST(only_the_probe_of_the_disks_reads_them),
		STORAGE_TEST(a_probe_needs_every_server),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
