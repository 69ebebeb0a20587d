/* changes.h: changes that a client asks for because it has no lease to make them. */
#pragma once

#include "mds/state.h"

/* Handles MDS_CHANGE. A request that is sent again is applied once. */
int change_request(struct mdt *m, struct request *r);
/* Erases the stored answers to s's requests below oldest. */
int change_forget_answers(struct mdt *m, struct session *s, uint64_t oldest);
