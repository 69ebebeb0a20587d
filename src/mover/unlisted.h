/* unlisted.h: directories that have yet to be imported. Each is listed once, however many wait for it. */
#pragma once

#include "mover/spots.h"

/* Its place in the bucket, which stays when it is moved here. *out is NULL if it is listed. */
int unlisted_find(struct mover *m, uint64_t dir, struct spot **out, struct fault *f);
/* From now on it has only the names that it has. */
int unlisted_forget(struct mover *m, uint64_t dir);
/* 0 once it is listed. Its subdirectories are left unlisted. */
int unlisted_import(struct task *t, uint64_t dir, struct fault *f);
/* Answers a MOVER_LIST. */
int unlisted_summon(struct mover *m, uint64_t dir, struct slice name, struct fault *f);
/* Every directory of the link that is unlisted, or becomes so. */
void unlisted_import_all(struct task *t, struct link *l);
