/* identity.h: the file that makes a directory a target. */
#pragma once

#include "format/cluster.h"

#define IDENTITY_FILE "identity"
#define IDENTITY_VERSION 1

struct identity {
	uint8_t fs_id[FS_ID_SIZE];
	uint8_t target_id[FS_ID_SIZE];
	uint32_t index; /* TARGET_INDEX_NONE before the first join */
	uint64_t limit; /* 0 for none */
};

/* 0, -EBADMSG, or -EPROTONOSUPPORT for a newer format. */
int identity_decode(struct slice bytes, struct identity *out);
/* As identity_decode, or the error from reading the file. */
int identity_load(int dirfd, struct identity *out);
/* Atomic and durable. */
int identity_save(int dirfd, const struct identity *id);
