/* errand.h: one request to a store, signed, and repeated until it is answered or patience runs out. */
#pragma once

#include "bucket/signing.h"
#include "bucket/state.h"

#define ASSEMBLY_TIME (300 * SECOND) /* that a store may take to copy an object, or to join its parts */

struct errand {
	struct bucket *b;
	const char *doing; /* for faults: "read", as in "cannot read s3://..." */
	const char *method;
	const char *key;		  /* whole; NULL for the bucket itself */
	const struct http_address *queue; /* set if this goes to SQS instead */
	struct fields query, headers;
	struct slice body;
	char payload_hash[SHA256_HEX_SIZE]; /* computed if it is left empty */
	const char *copy_source;	    /* on Azure: a whole key, whose URL needs our SAS */
	const char *answer; /* the root of the XML that a success has, which goes into document */
	bool droppable;	    /* its condition has been checked, and may be left out if the store has none */

	/* Both may be NULL, and return 0 or the errand's result. after may also ask for another attempt, with
	 * -EAGAIN. */
	int (*before)(struct errand *e, struct fault *f); /* each attempt */
	int (*after)(struct errand *e,
		     struct fault *f); /* a 2xx reply; without it, that has answer or no body */
	void *context;

	struct effort effort;
	struct http_call call;
	struct fields document;
	char code[64]; /* the store's name for the last error */
};

struct errand errand_new(struct bucket *b, const char *doing, const char *method, const char *key,
			 const struct patience *p);
/* Appends the URL that e would use for key, with no query, and gives the region to sign for. Returns where
 * its path begins. */
size_t errand_url(const struct errand *e, const char *key, char region[REGION_SIZE], struct buf *url);
/* Returns as bucket.h says. */
int errand_run(struct errand *e, struct fault *f);
void errand_free(struct errand *e);
/* Both of those. */
int errand_finish(struct errand *e, struct fault *f);

/* Fills f with "cannot DOING URL: ...". key may be NULL, and f->text an argument. */
__attribute__((format(printf, 6, 7))) int bucket_fault(const struct bucket *b, struct fault *f, int rc,
						       const char *doing, const char *key, const char *format,
						       ...);
