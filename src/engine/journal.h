/*
 * journal.h: an engine in front of another, which makes a small batch durable with one write.
 *
 * Such batches go to a file and stay in memory. A checkpoint commits them all to the engine behind,
 * and begins a new cycle of the file. The engine behind names the cycle that it lacks, in the same
 * commit, so no batch is replayed over a later one.
 */
#pragma once

#include "engine/engine.h"

#define JOURNAL_CYCLE_KEY "Fjournal"

/* Durably notes in base that a program must know of the journal to open it, or need no longer. */
typedef int journal_notice(struct engine *base, bool needed);

/* Reads what a crash left in dir, and changes nothing before the first commit. On 0, *out owns base,
 * and closing it leaves everything there; on failure the caller still does. */
int engine_journal_open(struct engine *base, const char *dir, journal_notice *notice, struct engine **out,
			struct fault *f);
