/*
 * crowds.h: directories in which several sessions create files through their logs.
 *
 * Looking up a missing name can reserve it, under LEASE_ADD. The create then needs no recall, because
 * nobody is caching the directory's gaps: its missing names, its listing and its times. Before the first
 * reservation every holder is asked to forget those, and none is cacheable while the directory is crowded.
 */
#pragma once

#include "mds/leases.h"

bool crowd_present(const struct mdt *m, uint64_t dir);
/* s is being allowed to cache one of dir's gaps. */
void crowd_note_gap(struct mdt *m, const struct session *s, uint64_t dir);

/* Each of these may send recalls. */

/* Nobody may have name reserved, except spared, which may be NULL. */
void crowd_clear_name(struct mdt *m, struct request *r, uint64_t dir, struct slice name,
		      const struct session *spared);
/* Nobody may have LEASE_ADD. */
void crowd_disperse(struct mdt *m, struct request *r, uint64_t dir);
/* Reserves the missing name that r looks up, if it can be. 0 either way, or PARKED. */
int crowd_reserve(struct mdt *m, struct request *r);

/* Uses up s's reservation of name. False if it has none. */
bool crowd_take_name(struct mdt *m, const struct session *s, uint64_t dir, struct slice name);
