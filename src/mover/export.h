/* export.h: sending a tree's changes. Each deals with its own errors. */
#pragma once

#include "mover/spots.h"

/* What is new or has changed. */
void export_tree(struct task *t, const struct spot *start);
/* Whether that task deletes the link's objects. */
bool export_deletes(const struct task *t, const struct link *l);
/* What has been deleted or renamed. This comes second, so that a renamed file can be copied in the bucket. */
void export_deletions(struct task *t, const struct spot *start);
