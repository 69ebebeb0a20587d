/* state.h: what the files of this folder share about an open bucket. */
#pragma once

#include "bucket/keyring.h"

#include <stdatomic.h>

/* Whose server it is, by its Server header. That says which conditions and extensions can be trusted. */
enum maker { MAKER_UNKNOWN, MAKER_OTHER, MAKER_AMAZON, MAKER_MINIO, MAKER_MICROSOFT };

struct bucket {
	struct bucket_url url;
	struct fields settings;
	struct http_address endpoint; /* with no host for Amazon's, which depends on the region */
	bool virtual_host;
	uint64_t one_copy_max; /* on S3, a larger object is copied in parts */
	const struct dialect *dialect;
	struct http_pool *pool;
	struct keyring *keyring;

	struct lock lock;
	char region[REGION_SIZE]; /* under lock */

	/* Learnt from replies. */
	_Atomic enum maker maker;
	_Atomic int64_t seen; /* when the bucket last showed that it exists */
	atomic_bool checks_crc, hierarchical, bare_etags;
};

/* A key with the URL's prefix before it. */
struct whole_key {
	char text[OBJECT_KEY_MAX + 1];
};

/* -EINVAL, with the reason, for a key that the store would refuse or take for another. */
int key_resolve(const struct bucket *b, struct slice key, bool writing, struct whole_key *out,
		struct fault *f);

/* As bucket_head, leaving out->key empty. */
int object_describe(struct bucket *b, const char *key, const struct patience *p, struct object *out,
		    struct fault *f);

/* The same, but if Azure is copying to it under this mark, waits until that has ended well. */
int object_await(struct bucket *b, const char *key, const char *mark, const struct patience *p,
		 struct object *out, struct fault *f);

/* As object_describe, but on Azure changes "d/" to "d" if that is the directory's marker. Unless foreign is
 * NULL, sets in it what metadata_foreign does. */
int object_locate(struct bucket *b, struct whole_key *key, struct fields *foreign, const struct patience *p,
		  struct object *out, struct fault *f);

struct errand;

/* One object on its way into the store. */
struct writing {
	struct bucket *b;
	struct object_write *w;
	struct whole_key key;
	uint64_t size;
	struct object_attrs attrs;
	const struct fields *foreign; /* what a copy keeps of its source's headers; otherwise NULL */
	bool conditional;
	char replaces[OBJECT_VERSION_SIZE];
};

int writing_begin(struct writing *x, struct bucket *b, struct object_write *w, uint64_t size,
		  const struct patience *p, struct fault *f);
/* Sets the headers that give the object its metadata. */
void writing_describe(const struct writing *x, struct fields *headers);

enum writing_step { STEP_PUT, STEP_COMPLETE, STEP_COPY };

/* Runs the errand that makes the object appear, under the condition, and sets w->version. Frees e. */
int writing_commit(struct writing *x, enum writing_step step, struct errand *e, struct fault *f);

struct part {
	bool sent;
	char etag[OBJECT_VERSION_SIZE];
	char crc[16];
};

struct upload {
	struct writing writing;
	size_t part_size;
	unsigned count;
	struct part *parts; /* each belongs to the thread that is sending it */
	char *id;
	bool with_crc;
};

/* Where S3 and Azure differ in how they write. Each is as its namesake in bucket.h. */
struct dialect {
	uint64_t object_max;
	unsigned parts_max;
	int (*put)(struct writing *x, struct slice body, const struct patience *p, struct fault *f);
	int (*copy)(struct writing *x, const char *from, const char *version, const struct patience *p,
		    struct fault *f);
	int (*begin)(struct upload *u, const struct patience *p, struct fault *f);
	int (*part)(struct upload *u, unsigned index, struct slice body, const struct patience *p,
		    struct fault *f);
	int (*finish)(struct upload *u, const struct patience *p, struct fault *f);
	void (*abandon)(struct upload *u); /* may be NULL */
};

extern const struct dialect s3_dialect, azure_dialect;

/* An upload that the store has not yet been told of. x->size must not be too large. */
struct upload *upload_new(const struct writing *x, size_t part_size);
uint64_t upload_part_length(const struct upload *u, unsigned index);
