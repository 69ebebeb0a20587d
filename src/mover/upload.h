/* upload.h: writing a file's bytes to an object. */
#pragma once

#include "mover/spots.h"

/* Sends that data_version of the file, or nothing: -EBUSY if it changes meanwhile. With ORDER_VERIFY it reads
 * the object back, and gives -EBADMSG, with w's version set, if that differs. Counts the bytes in t. */
int upload_file(struct task *t, struct link *l, const struct attr *file, struct object_write *w,
		struct fault *f);
