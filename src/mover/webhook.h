/* webhook.h: takes S3 event notifications that a store posts over HTTP, as MinIO and radosgw do. */
#pragma once

#include "bucket/bucket.h"

struct webhook;

/* Whether this process could listen at ADDR:PORT. */
int webhook_check(const char *address, struct fault *f);
/* tell is called on a thread of the webhook's own. Borrows url. */
int webhook_start(const char *address, const struct bucket_url *url, key_listener *tell, void *context,
		  struct webhook **out, struct fault *f);
/* NULL is allowed. */
void webhook_stop(struct webhook *w);
