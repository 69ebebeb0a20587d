/* listing.h: one page of ListObjectsV2 or of List Blobs, decoded. */
#pragma once

#include "bucket/bucket.h"

/*
 * Every key must begin with prefix, and comes back without its first strip bytes. -EBADMSG unless the page
 * is whole and says whether another follows. Sets *hierarchical if it shows such an Azure account.
 */
int listing_parse(enum bucket_kind kind, struct slice body, struct slice prefix, size_t strip,
		  struct object_page *out, bool *hierarchical);

/* Whether objects of this S3 storage class or Azure tier must be restored before they are read. */
bool tier_is_archive(const char *tier);
