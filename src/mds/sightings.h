/* sightings.h: the errands that only read, and the mover's notes. */
#pragma once

#include "mds/grafts.h"

errand_handler errand_get, errand_scan, errand_stat, errand_look, errand_list, errand_names, errand_cold;

int sighting_add(struct mdt *m, uint64_t ino, struct slice name, struct wire *items);
/* Puts or erases a run of them. -EXDEV for another MDT's. */
int notes_put(struct mdt *m, struct slice notes);
