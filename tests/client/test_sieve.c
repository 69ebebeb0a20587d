#include "base/hash.h"
#include "client/sieve.h"
#include "support/unit.h"

#define MEMBERS 200000

static uint64_t hash_of(uint64_t i)
{
	return hash_keyed(1, &i, sizeof(i));
}

static void it_keeps_every_member_and_claims_few_strangers(void **state)
{
	struct sieve s = {0};
	unsigned strangers = 0;

	(void)state;
	assert_false(sieve_may_have(&s, 0));
	sieve_add(&s, 1ULL << 32); /* whose low half is that of an empty slot */
	for (uint64_t i = 0; i < MEMBERS; i++)
		sieve_add(&s, hash_of(i));
	assert_true(sieve_may_have(&s, 1ULL << 32));
	for (uint64_t i = 0; i < MEMBERS; i++) {
		assert_true(sieve_may_have(&s, hash_of(i)));
		strangers += sieve_may_have(&s, hash_of(MEMBERS + i));
	}
	assert_in_range(strangers, 0, MEMBERS / 5000);
	assert_in_range(sieve_bytes(&s), 4 * MEMBERS, 11 * MEMBERS);
	sieve_free(&s);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(it_keeps_every_member_and_claims_few_strangers)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
