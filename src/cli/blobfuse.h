/* blobfuse.h: BlobFuse2's configuration file. docs/buckets.md says what each key does here. */
#pragma once

#include "base/log.h"
#include "bucket/fields.h"

#define BLOBFUSE_SIZE_MAX 65536

/* A zeroed one is an empty file's. */
struct blobfuse {
	struct fields keys; /* those that have an effect, by their dotted names; their values are sound */
	struct buf idle;    /* the names of the rest, as a string; or empty */
};

/* The caller frees out even after a failure. */
int blobfuse_parse(struct slice text, struct blobfuse *out, struct fault *f);
/* Also lays the variables that BlobFuse2 reads over the file's keys, as it does. */
int blobfuse_load(const char *path, struct blobfuse *out, struct fault *f);
void blobfuse_free(struct blobfuse *b);

bool blobfuse_flag(const struct blobfuse *b, const char *key);
/* -1 if it is not set. */
int64_t blobfuse_number(const struct blobfuse *b, const char *key);
/* Expands a leading ~, $NAME and ${NAME} into out, which holds PATH_MAX bytes. 0 if it is not set, else 1. */
int blobfuse_path(const struct blobfuse *b, const char *key, char *out, struct fault *f);
/* Counts the key among those with no effect, if it is set. */
void blobfuse_disregard(struct blobfuse *b, const char *key);
/* A variable_source, whose context is a blobfuse: the environment, with the file's account and credentials.
 */
const char *blobfuse_variable(void *blobfuse, const char *name);
