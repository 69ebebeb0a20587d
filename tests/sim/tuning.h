/* tuning.h: what lctl and lfs ladvise do to a mount. None of it may change the result of any call. */
#pragma once

#include "sim/mount.h"

void sys_tune(struct mount *m);
void sys_drop_caches(struct mount *m);
/* Has the disk cache take in, or forget, that range of an open file. */
void sys_advise(struct mount *m, const struct handle *h, bool wanted, uint64_t start, uint64_t end);
