#include "rpc/mac.h"

#include "base/mem.h"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <string.h>

/* Before OpenSSL 3.0.3, a context starts afresh only if it is given its key again. */
#define FIRST_VERSION_THAT_RESTARTS 0x30000030

struct mac {
	EVP_MAC_CTX *context;
	uint8_t secret[KEY_SECRET_SIZE];
};

static void require(bool ok)
{
	if (!ok) {
		log_error("OpenSSL cannot compute HMAC-SHA256; check the providers in its configuration");
		abort();
	}
}

struct mac *mac_new(const uint8_t secret[KEY_SECRET_SIZE])
{
	char digest[] = "SHA256";
	const OSSL_PARAM params[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, 0),
				     OSSL_PARAM_construct_end()};
	struct mac *m = mem_alloc(sizeof(*m));

	/* OpenSSL's exit handler would pull its tables from under threads that are still signing. */
	require(OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL));
	EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
	m->context = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
	EVP_MAC_free(hmac);
	require(m->context && EVP_MAC_init(m->context, secret, KEY_SECRET_SIZE, params));
	memcpy(m->secret, secret, KEY_SECRET_SIZE);
	return m;
}

void mac_free(struct mac *m)
{
	if (!m)
		return;
	EVP_MAC_CTX_free(m->context);
	explicit_bzero(m, sizeof(*m));
	free(m);
}

void mac_sign(struct mac *m, struct slice message, uint8_t out[MAC_SIZE])
{
	bool rekey = OpenSSL_version_num() < FIRST_VERSION_THAT_RESTARTS;
	size_t len;

	require(EVP_MAC_init(m->context, rekey ? m->secret : NULL, rekey ? KEY_SECRET_SIZE : 0, NULL) &&
		EVP_MAC_update(m->context, message.data, message.len) &&
		EVP_MAC_final(m->context, out, &len, MAC_SIZE));
}

void mac_once(const uint8_t secret[KEY_SECRET_SIZE], const char *label, struct slice message,
	      uint8_t out[MAC_SIZE])
{
	struct mac *m = mac_new(secret);
	struct buf labelled = {0};

	buf_append(&labelled, label, strlen(label) + 1);
	buf_append(&labelled, message.data, message.len);
	mac_sign(m, buf_slice(&labelled), out);
	buf_free(&labelled);
	mac_free(m);
}

bool mac_equal(const uint8_t *a, const uint8_t *b, size_t len)
{
	return CRYPTO_memcmp(a, b, len) == 0;
}
