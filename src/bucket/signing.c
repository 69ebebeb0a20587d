#include "bucket/signing.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/mem.h"

#include <arpa/inet.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <string.h>
#include <time.h>

#define SHA256_SIZE 32

static void require(bool ok)
{
	if (!ok) {
		log_error("OpenSSL cannot compute SHA-256; check the providers in its configuration");
		abort();
	}
}

void digest_sha256(struct slice data, char out[SHA256_HEX_SIZE])
{
	uint8_t digest[SHA256_SIZE];

	require(EVP_Digest(data.data, data.len, digest, NULL, EVP_sha256(), NULL));
	spell_hex(digest, sizeof(digest), out);
}

bool digest_md5(struct slice data, char out[MD5_BASE64_SIZE])
{
	uint8_t digest[16];

	/* It guards against accidents only, so a provider outside the FIPS module will do. */
	if (!EVP_Q_digest(NULL, "MD5", "-fips", data.data ?: (const uint8_t *)"", data.len, digest, NULL))
		return false;
	spell_base64(digest, sizeof(digest), out);
	return true;
}

void digest_crc32c(struct slice data, char out[CRC32C_BASE64_SIZE])
{
	uint32_t crc = htonl(hash_crc32c(0, data.data, data.len));

	spell_base64(&crc, sizeof(crc), out);
}

static void hmac(struct slice key, const char *message, uint8_t out[SHA256_SIZE])
{
	uint8_t result[SHA256_SIZE];

	require(HMAC(EVP_sha256(), key.data, (int)key.len, (const uint8_t *)message, strlen(message), result,
		     NULL));
	memcpy(out, result, sizeof(result));
}

static void format_time(int64_t seconds, const char *form, char *out, size_t size)
{
	time_t when = seconds;
	struct tm tm;

	strftime(out, size, form, gmtime_r(&when, &tm));
}

static void hash_canonical(const struct signable *s, const char *payload_hash, struct buf *names,
			   char out[SHA256_HEX_SIZE])
{
	struct buf text = {0};

	fields_sort(s->query);
	fields_sort(s->headers);
	spell(&text, "%s\n%s\n", s->method, s->path);
	fields_spell(s->query, &text);
	spell(&text, "\n");
	for (size_t i = 0; i < s->headers->count; i++) {
		const struct field *h = &s->headers->items[i];

		spell(&text, "%s:", h->name);
		for (const char *c = h->value; *c; c++)
			if (c[0] != ' ' || c[1] != ' ') /* a run of spaces is signed as one */
				buf_append(&text, c, 1);
		spell(&text, "\n");
		spell(names, "%s%s", i ? ";" : "", h->name);
	}
	spell(&text, "\n%s\n%s", spelt(names), payload_hash);
	digest_sha256(buf_slice(&text), out);
	buf_free(&text);
}

void sign_v4(const struct signable *s, const char *id, const char *secret, const char *region,
	     const char *service, const char *payload_hash)
{
	struct buf names = {0}, scope = {0}, text = {0}, first = {0};
	char moment[32], day[16], hex[SHA256_HEX_SIZE];
	uint8_t key[SHA256_SIZE];

	format_time(s->time, "%Y%m%dT%H%M%SZ", moment, sizeof(moment));
	format_time(s->time, "%Y%m%d", day, sizeof(day));
	fields_set(s->headers, "x-amz-date", "%s", moment);
	hash_canonical(s, payload_hash, &names, hex);
	spell(&scope, "%s/%s/%s/aws4_request", day, region, service);
	spell(&text, "AWS4-HMAC-SHA256\n%s\n%s\n%s", moment, spelt(&scope), hex);

	const char *const steps[] = {region, service, "aws4_request", spelt(&text)};
	spell(&first, "AWS4%s", secret);
	hmac(buf_slice(&first), day, key);
	explicit_bzero(first.data, first.len);
	for (size_t i = 0; i < COUNT_OF(steps); i++)
		hmac((struct slice){key, sizeof(key)}, steps[i], key);
	spell_hex(key, sizeof(key), hex);
	fields_set(s->headers, "authorization",
		   "AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s", id, spelt(&scope),
		   spelt(&names), hex);
	buf_free(&names);
	buf_free(&scope);
	buf_free(&text);
	buf_free(&first);
}

void sign_azure_date(const struct signable *s)
{
	char date[40];

	format_time(s->time, "%a, %d %b %Y %H:%M:%S GMT", date, sizeof(date));
	fields_set(s->headers, "x-ms-date", "%s", date);
}

/* Azure sorts as .NET does: hyphens only break ties, and '_' comes before digits. */
static int azure_order(const void *left, const void *right)
{
	const char *first = ((const struct field *)left)->name, *second = ((const struct field *)right)->name;

	for (const char *a = first, *b = second;; a++, b++) {
		a += strspn(a, "-");
		b += strspn(b, "-");
		if (*a != *b)
			return (*a == '_' ? 1 : *a) - (*b == '_' ? 1 : *b);
		if (!*a)
			return strcmp(second, first);
	}
}

void sign_shared_key(const struct signable *s, const char *account, const char *key, size_t body_len)
{
	static const char *const standard[] = {"content-md5",	      "content-type", "date",
					       "if-modified-since",   "if-match",     "if-none-match",
					       "if-unmodified-since", "range"};
	uint8_t secret[512], mac[SHA256_SIZE];
	char signature[BASE64_SIZE(SHA256_SIZE)];
	struct buf text = {0};

	spell(&text, "%s\n\n\n%.0zu\n", s->method, body_len); /* a length of 0 is left out */
	for (size_t i = 0; i < COUNT_OF(standard); i++)
		spell(&text, "%s\n", fields_get(s->headers, standard[i]) ?: "");
	qsort(s->headers->items, s->headers->count, sizeof(struct field), azure_order);
	for (size_t i = 0; i < s->headers->count; i++)
		if (has_prefix(s->headers->items[i].name, "x-ms-"))
			spell(&text, "%s:%s\n", s->headers->items[i].name, s->headers->items[i].value);
	spell(&text, "/%s%s", account, s->path);
	fields_sort(s->query);
	for (size_t i = 0; i < s->query->count; i++)
		spell(&text, "\n%s:%s", s->query->items[i].name, s->query->items[i].value);

	ssize_t len = unspell_base64(key, secret, sizeof(secret));
	hmac((struct slice){secret, (size_t)MAX(len, 0)}, spelt(&text), mac);
	explicit_bzero(secret, sizeof(secret));
	spell_base64(mac, sizeof(mac), signature);
	fields_set(s->headers, "authorization", "SharedKey %s:%s", account, signature);
	buf_free(&text);
}
