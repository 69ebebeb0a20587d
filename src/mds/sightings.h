/* sightings.h: the errands that only read, and the mover's notes. */
#pragma once

#include "mds/grafts.h"

errand_handler answer_get, answer_scan, answer_stat, answer_look, answer_list, answer_names, answer_cold;

int sighting_add(struct mdt *m, uint64_t ino, struct slice name, struct wire *items);
/* Puts or erases a run of them. -EXDEV for another MDT's. */
int note_rows_put(struct mdt *m, struct slice notes);
