/* linking.h: making and showing links. */
#pragma once

#include "mover/task.h"

int linking_answer_link(struct mover *m, const struct mover_request *r, struct wire *page, struct fault *f);
int linking_answer_list(struct mover *m, const struct mover_request *r, struct wire *page);
/* For a link whose making was cut short: gives it its directory's flags, and its first import. */
int linking_complete(struct mover *m, struct link *l, struct fault *f);
