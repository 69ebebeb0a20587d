#include "base/hash.h"
#include "support/dice.h"
#include "support/unit.h"

static uint32_t bitwise_crc32c(const uint8_t *data, size_t len)
{
	uint32_t crc = UINT32_MAX;

	for (size_t i = 0; i < 8 * len; i++)
		crc = crc >> 1 ^ ((crc ^ data[i / 8] >> i % 8) & 1 ? 0x82f63b78 : 0);
	return ~crc;
}

static void crc_is_standard_at_any_length_and_alignment(void **state)
{
	static uint8_t data[9000];
	struct dice dice = dice_new();

	(void)state;
	assert_int_equal(hash_crc32c(0, "123456789", 9), 0xe3069283);
	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = (uint8_t)dice_roll(&dice, 256);
	for (uint32_t len = 0; len < 8900; len += 1 + len / 64) {
		const uint8_t *start = data + dice_roll(&dice, 64);
		uint32_t cut = dice_roll(&dice, len + 1);

		assert_int_equal(hash_crc32c(hash_crc32c(0, start, cut), start + cut, len - cut),
				 bitwise_crc32c(start, len));
	}
}

/* Directory entries are stored in this hash's order, so it must never change. */
static void keyed_hash_is_xxh3(void **state)
{
	(void)state;
	assert_int_equal(hash_keyed(0, "", 0), 0x2d06800538d394c2);
	assert_int_not_equal(hash_keyed(1, "name", 4), hash_keyed(2, "name", 4));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(crc_is_standard_at_any_length_and_alignment),
		cmocka_unit_test(keyed_hash_is_xxh3),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
