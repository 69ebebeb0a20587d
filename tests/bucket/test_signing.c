/* The signatures are those that botocore 1.29 and azure-storage-blob 12.15 make of the same requests. */
#include "bucket/signing.h"
#include "support/unit.h"

#define WHEN 1769850902
#define SCOPE "AWS4-HMAC-SHA256 Credential=AKID/20260131/eu-west-1/"

static struct fields query, headers;

static void fill(struct fields *s, const char *const *pairs)
{
	for (; *pairs; pairs += 2)
		fields_set(s, pairs[0], "%s", pairs[1]);
}

#define FILL(s, ...) fill(&(s), (const char *const[]){__VA_ARGS__, NULL})

static void expect(const char *authorization)
{
	assert_string_equal(fields_get(&headers, "authorization"), authorization);
	fields_free(&query);
	fields_free(&headers);
}

static void v4(const char *method, const char *path, const char *service, const char *body)
{
	char hash[SHA256_HEX_SIZE];

	digest_sha256(slice_of(body), hash);
	if (!strcmp(service, "s3"))
		FILL(headers, "x-amz-content-sha256", hash);
	sign_v4(&(struct signable){method, path, &query, &headers, WHEN}, "AKID", "se/cr+et", "eu-west-1",
		service, hash);
}

static void v4_agrees_with_botocore(void **state)
{
	struct buf path = {0};

	(void)state;
	FILL(query, "prefix", "a/p+q %2F", "list-type", "2", "continuation-token", "x=", "delimiter", "/");
	FILL(headers, "host", "127.0.0.1:9000");
	v4("GET", "/b", "s3", "");
	expect(SCOPE "s3/aws4_request, SignedHeaders=host;x-amz-content-sha256;x-amz-date, "
		     "Signature=99ea9baa60a6209fb18ae5214e0634015295b0d1241e1497aec83bf4b3098121");

	FILL(query, "uploads", "");
	FILL(headers, "x-amz-meta-a-b", "2", "x-amz-meta-a", "1", "if-none-match", "*", "host", "b.example",
	     "x-amz-security-token", "TOKEN");
	spell_escaped(&path, "/a//../\xc3\xa9 ~*", true);
	v4("POST", spelt(&path), "s3", "body");
	expect(SCOPE
	       "s3/aws4_request, SignedHeaders=host;if-none-match;x-amz-content-sha256;x-amz-date;x-amz-meta-a;"
	       "x-amz-meta-a-b;x-amz-security-token, "
	       "Signature=1e6d1d834faaa2089963c40ced778275167fcb5d0c643da6aec659d27309f636");
	buf_free(&path);

	FILL(headers, "host", "q.example", "content-type", "application/x-amz-json-1.0");
	v4("POST", "/", "sqs", "{}");
	expect(SCOPE "sqs/aws4_request, SignedHeaders=content-type;host;x-amz-date, "
		     "Signature=49770e697db70eabdcf49a6813f5eb94e36744c6d890c698d799174259538769");
}

static void shared_key(const char *method, const char *path, size_t body_len)
{
	struct signable s = {method, path, &query, &headers, WHEN};

	FILL(headers, "x-ms-version", "2021-12-02");
	sign_azure_date(&s);
	sign_shared_key(&s, "acct", "a2V5IGtleQ==", body_len);
}

static void shared_key_agrees_with_azures_sdk(void **state)
{
	char md5[MD5_BASE64_SIZE];

	(void)state;
	FILL(query, "restype", "container", "comp", "list", "prefix", "p+q /");
	shared_key("GET", "/acct/c", 0);
	expect("SharedKey acct:JVtI6HMjrvfq0+DTxaPILq+J4WRkZs49ZWqaT53Xrzs=");

	assert_true(digest_md5(slice_of("body"), md5));
	FILL(query, "comp", "blocklist");
	FILL(headers, "content-md5", md5, "if-match", "\"0x1\"", "x-ms-meta-aa", "3", "x-ms-meta-a1", "2",
	     "x-ms-meta-a_b", "1", "x-ms-blob-type", "BlockBlob");
	shared_key("PUT", "/c/a%20b/%C3%A9", 4);
	expect("SharedKey acct:NGNRtl+3LXkbtSgpf5V2eBA5EvsMsjrkOLS76GS5FPY=");
}

static void crc32c_is_big_endian(void **state)
{
	char crc[CRC32C_BASE64_SIZE];

	(void)state;
	digest_crc32c(slice_of("123456789"), crc);
	assert_string_equal(crc, "4waSgw=="); /* e3069283, the standard check value */
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(v4_agrees_with_botocore),
		cmocka_unit_test(shared_key_agrees_with_azures_sdk),
		cmocka_unit_test(crc32c_is_big_endian),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
