/* backups.h: giving a command a backup a page at a time, and listing and deleting the pins. */
#pragma once

#include "mds/state.h"

/* Handles the administration requests that concern backups. */
int backups_request(struct mdt *m, struct request *r);
/* Erases the pins that an earlier epoch left unfinished. Is a whole step. */
void backups_load(struct mdt *m);
/* Gives up on one that is no longer asked for. Is a whole step. */
void backups_tend(struct mdt *m, int64_t now);
void backups_free(struct mdt *m);
