/*
 * key.h: the secrets that admit a peer.
 *
 * The admin key's secret is the root. Every other key's secret, and the one that signs grants,
 * is derived from it, so a server that has the admin key checks any of them without asking.
 */
#pragma once

#include "base/log.h"
#include "format/cluster.h"

#define KEY_SECRET_SIZE 32

enum key_role { KEY_ADMIN = 1, KEY_CLIENT = 2 };

struct key {
	char fs_name[FS_NAME_SIZE];
	uint8_t fs_id[FS_ID_SIZE];
	uint64_t id;
	uint8_t role;
	uint8_t secret[KEY_SECRET_SIZE];
};

/* A new file system's identity and admin key. */
void key_generate(const char *fs_name, struct key *admin);
/* The same id always gives the same key. */
void key_derive_client(const struct key *admin, uint64_t id, struct key *out);
/* A secret for another purpose, named by label. */
void key_derive_secret(const struct key *admin, const char *label, uint8_t out[KEY_SECRET_SIZE]);
/* Refuses a file that others than its owner may read. */
int key_load(const char *path, struct key *out, struct fault *f);
/* Atomic and durable, with mode 0600. */
int key_save(const char *path, const struct key *k, struct fault *f);

/* The text of a key file. name is what f calls it. Fails with -EINVAL, or -ENOTSUP for a newer format. */
int key_parse(struct slice text, const char *name, struct key *out, struct fault *f);
/* Appends to out. */
void key_format(const struct key *k, struct buf *out);
