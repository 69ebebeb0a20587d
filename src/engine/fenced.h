/* fenced.h: a shared engine, as the server that holds one epoch may use it for rows outside its store. */
#pragma once

#include "engine/engine.h"

/* Once owner_key's row has another epoch, commits and new views fail with -ESTALE. Borrows shared. */
struct engine *engine_fenced(struct engine *shared, struct slice owner_key, uint64_t epoch);
