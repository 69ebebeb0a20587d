/* metadata.h: POSIX attributes in an object's metadata. docs/formats/bucket-access.md has the conventions. */
#pragma once

#include "bucket/bucket.h"
#include "bucket/fields.h"

/* Sets headers that say a: as FSx does on S3, and as Azure Managed Lustre does on Azure. */
void metadata_write(enum bucket_kind kind, const struct object_attrs *a, struct fields *headers);
/* What the headers say of an object with this whole key and size. What cannot be read is left out. */
void metadata_read(enum bucket_kind kind, const struct fields *headers, struct slice key, uint64_t size,
		   struct object_attrs *out);
/* Sets in out the headers that other programs gave an object, and that a copy with new attributes would lose.
 */
void metadata_foreign(enum bucket_kind kind, const struct fields *headers, struct fields *out);
bool metadata_mark_valid(const char *mark);
