#include "base/mem.h"
#include "base/pool.h"
#include "base/sys.h"
#include "support/unit.h"

#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

static void buffers_are_aligned_and_reused_newest_first(void **state)
{
	static const size_t sizes[] = {1, 64 * KIB, 2 * MIB, 4 * MIB + 100};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		struct pool *p = pool_new(sizes[i]);
		void *first = pool_get(p), *second = pool_get(p);

		assert_int_equal((uintptr_t)second % (sizes[i] >= 2 * MIB ? 2 * MIB : 4096), 0);
		pool_put(p, memset(first, 1, sizes[i]));
		pool_put(p, memset(second, 2, sizes[i]));
#ifdef __SANITIZE_ADDRESS__
		assert_true(__asan_address_is_poisoned(second));
#endif
		assert_ptr_equal(pool_get(p), second);
		pool_put(p, memset(second, 3, sizes[i]));
		pool_free(p);
	}
}

static void two_buffers_of_a_mebibyte_share_a_huge_page(void **state)
{
	struct pool *p = pool_new(MIB);
	uint8_t *first = pool_get(p), *second = pool_get(p);

	(void)state;
	assert_int_equal((uintptr_t)first % (2 * MIB), 0);
	assert_ptr_equal(second, first + MIB);
	memset(second, 2, MIB);
	pool_discard(p, memset(first, 1, MIB));
	assert_int_equal(second[0], 2);
	pool_put(p, second);
	pool_free(p);
}

static void trim_unmaps_only_what_lay_unused(void **state)
{
	struct pool *p = pool_new(4096);
	void *stale = pool_get(p), *fresh = pool_get(p);
	unsigned char resident;

	(void)state;
	pool_put(p, stale);
	clock_sleep(10 * SECOND);
	pool_put(p, fresh);
	pool_trim(p);
	assert_int_equal(mincore(stale, 1, &resident), -1);
	assert_int_equal(mincore(fresh, 1, &resident), 0);
	assert_ptr_equal(pool_get(p), fresh);
	pool_put(p, fresh);
	pool_free(p);
}

static void few_spares_are_kept_while_memory_is_tight(void **state)
{
	struct pool *p = pool_new(4096);
	void *buffers[] = {pool_get(p), pool_get(p), pool_get(p)};
	unsigned char resident;

	(void)state;
	pools_set_tight(true);
	for (size_t i = 0; i < COUNT_OF(buffers); i++)
		pool_put(p, buffers[i]);
	pools_set_tight(false);
	assert_int_equal(mincore(buffers[0], 1, &resident), -1);
	assert_int_equal(mincore(buffers[1], 1, &resident), 0);
	pool_free(p);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(buffers_are_aligned_and_reused_newest_first),
		cmocka_unit_test(two_buffers_of_a_mebibyte_share_a_huge_page),
		cmocka_unit_test(few_spares_are_kept_while_memory_is_tight),
		cmocka_unit_test(trim_unmaps_only_what_lay_unused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
