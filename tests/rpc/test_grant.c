#include "base/mem.h"
#include "rpc/grant.h"
#include "support/unit.h"

#define SEGMENT 42

static const struct grant sample = {GRANT_READ, 8192, 3, 9, 1700000000, {0}};

static void signatures_never_change(void **state)
{
	/* Computed with Python's hmac module, from the documented derivation. */
	static const char expected[] = "\x99\x41\xe6\xf3\x0b\xb8\xf1\x3c\x64\xc0\x3b\xc9\xb3\x79\xf0\x33";
	struct key admin = {.role = KEY_ADMIN};

	(void)state;
	for (uint8_t i = 0; i < KEY_SECRET_SIZE; i++)
		admin.secret[i] = i;
	struct grant_signer *s = grant_signer_new(&admin);
	for (int reuse = 0; reuse < 3; reuse++) {
		struct grant g = sample;

		grant_sign(s, SEGMENT, &g);
		assert_memory_equal(g.mac, expected, sizeof(g.mac));
	}
	grant_signer_free(s);
}

static void every_field_is_signed(void **state)
{
	struct grant g = sample, altered[6];
	struct key admin;

	(void)state;
	key_generate("a", &admin);
	struct grant_signer *signer = grant_signer_new(&admin), *checker = grant_signer_new(&admin);
	grant_sign(signer, SEGMENT, &g);
	for (size_t i = 0; i < COUNT_OF(altered); i++)
		altered[i] = g;
	altered[0].rights = GRANT_WRITER;
	altered[1].frame_offset = 0;
	altered[2].first_block--;
	altered[3].end_block++;
	altered[4].expires++;
	altered[5].mac[15] ^= 1;
	for (size_t i = 0; i < COUNT_OF(altered); i++)
		assert_false(grant_genuine(checker, SEGMENT, &altered[i]));
	assert_false(grant_genuine(checker, SEGMENT + 1, &g));
	assert_true(grant_genuine(checker, SEGMENT, &g));
	grant_signer_free(signer);
	grant_signer_free(checker);
}

static void a_client_key_cannot_sign(void **state)
{
	struct key admin, client;
	struct grant g = sample;

	(void)state;
	key_generate("a", &admin);
	key_derive_client(&admin, 1, &client);
	struct grant_signer *signer = grant_signer_new(&client), *checker = grant_signer_new(&admin);
	grant_sign(signer, SEGMENT, &g);
	assert_false(grant_genuine(checker, SEGMENT, &g));
	grant_signer_free(signer);
	grant_signer_free(checker);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(signatures_never_change),
		cmocka_unit_test(every_field_is_signed),
		cmocka_unit_test(a_client_key_cannot_sign),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
