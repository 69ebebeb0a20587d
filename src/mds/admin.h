/* admin.h: what commands ask about clients, and do to them. */
#pragma once

#include "mds/state.h"

/* Handles MDS_ADMIN. */
int admin_request(struct mdt *m, struct request *r);
