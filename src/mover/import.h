/* import.h: listing a bucket's directories. */
#pragma once

#include "mover/spots.h"

void import_tree(struct task *t, const struct spot *start);
/* Refreshes one name, but nothing below it. */
int import_name(struct task *t, const struct spot *at, struct slice name, struct fault *f);
/* Adds to an unlisted directory every name that it lacks, or only one. Its subdirectories are unlisted. */
int import_unlisted(struct task *t, const struct spot *at, struct slice only, struct fault *f);
