/* requests.h: the lfs hsm_ commands, each about one file. Those that are queued outlast a restart. */
#pragma once

#include "mover/task.h"

/* At the beginning and the end of a term. */
int requests_load(struct mover *m);
void requests_free(struct mover *m);
int requests_answer(struct mover *m, const struct mover_request *r, struct wire *page, struct fault *f);
