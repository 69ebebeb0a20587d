/* fetch.h: getting a cold range from its object. */
#pragma once

#include "mover/errands.h"

/* Gives bytes of that data_version of the file and no other. -ESTALE if the bucket no longer has them, and
 * -EREMCHG if the range is no longer cold. */
int fetch_cold(struct task *t, const struct attr *file, struct slice origin, uint64_t offset, uint8_t *into,
	       uint32_t length, struct fault *f);
