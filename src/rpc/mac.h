/* mac.h: HMAC-SHA256 (OpenSSL) under a key's secret. A failure in the library ends the process. */
#pragma once

#include "rpc/key.h"

#define MAC_SIZE 32

struct mac;

/* For many messages under one secret, which is copied. Not thread-safe. */
struct mac *mac_new(const uint8_t secret[KEY_SECRET_SIZE]);
/* NULL is allowed. */
void mac_free(struct mac *m);
void mac_sign(struct mac *m, struct slice message, uint8_t out[MAC_SIZE]);

/* Signs label, its NUL and message. Each purpose has a label, so no result can serve for another. */
void mac_once(const uint8_t secret[KEY_SECRET_SIZE], const char *label, struct slice message,
	      uint8_t out[MAC_SIZE]);
/* In constant time. */
bool mac_equal(const uint8_t *a, const uint8_t *b, size_t len);
