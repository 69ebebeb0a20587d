/* resume.h: a successor's first steps. See takeover.h. */
#pragma once

#include "client/state.h"

/* Fills a new client from its ledger. */
void resume_restore(struct client *c);
/* Starts to take back the pages of open files, and to close the handles that the front does not have. */
void resume_revoke(struct client *c);
/* May wait: until the front has nothing cached that rests on the predecessor's leases. */
void resume_await_front(struct client *c);
