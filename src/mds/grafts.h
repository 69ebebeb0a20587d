/* grafts.h: the errands that change inodes or need something of clients. Each may return PARKED. */
#pragma once

#include "mds/state.h"
#include "rpc/errand_messages.h"

/* r is the errand's own request, and items its reply's. */
typedef int errand_handler(struct mdt *m, struct request *r, const struct errand *e, struct wire *items);
errand_handler answer_graft, answer_mark, answer_release, answer_quiet, answer_sync;
