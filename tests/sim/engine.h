/* engine.h: an engine in memory that outlives its servers. Its commits are slow, fail and crash. */
#pragma once

#include "engine/engine.h"
#include "format/records.h"

struct engine *sim_engine(void);
size_t sim_engine_rows(enum record_table table);
