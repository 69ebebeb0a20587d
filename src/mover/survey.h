/* survey.h: finding what exists only here. A survey goes on only as fast as its pages are taken. */
#pragma once

#include "mover/task.h"

int survey_answer(struct mover *m, const struct mover_request *r, struct wire *page, struct fault *f);
/* For the main thread: ends those that nobody asks about. With all, the term's threads must have ended. */
void surveys_tend(struct mover *m, bool all);
