/*
 * leaps.h: keeping segments' names unique even if the engine is put back to an earlier state.
 *
 * A client's disk cache knows blocks by those names. So the first that an epoch gives is taken from the
 * clock.
 */
#pragma once

#include "mds/state.h"

/* At the start of an epoch, in a step of its own. */
void leaps_take(struct mdt *m);
/* Whether it can only have been given in a future that is no more. */
bool leaps_passed_over(struct mdt *m, uint64_t segment);
/* What that name would be if its MDT had never leapt, by which a job's progress can be measured. */
uint64_t leaps_undone(struct mdt *m, uint64_t segment);
