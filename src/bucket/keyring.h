/* keyring.h: a bucket's present credential, which one thread renews for all. Thread-safe. */
#pragma once

#include "bucket/tokens.h"

struct keyring;

/* Borrows settings, which access_decode has checked, and pool. */
struct keyring *keyring_new(const struct fields *settings, struct http_pool *pool);
void keyring_free(struct keyring *k);

/* Copies it out. Fails as token_fetch does. */
int keyring_get(struct keyring *k, struct effort *e, struct credential *out, struct fault *f);
/* The store has refused that one. Returns whether keyring_get may now give another. */
bool keyring_refused(struct keyring *k, const struct credential *refused);
