/* model.h: what a local file system would have answered, and the search for an order in which it would. */
#pragma once

#include "sim/history.h"

/* How far a call has got: reads and writes need not be atomic, but go from low offsets to high. */
struct progress {
	uint32_t done;	/* words */
	uint32_t start; /* where an append landed */
	uint32_t finished;
};

/* States are compared as bytes, and begin as zeros. */
struct model {
	size_t state_size;
	/* For a call that changed nothing: advances p as far as state agrees with what it saw. */
	void (*observe)(const void *state, const struct op *op, struct progress *p);
	/* Makes the change, or its next stop words if that is not 0. False if it could not have happened. */
	bool (*change)(void *state, const struct op *op, struct progress *p, uint32_t stop);
	/* Optional. The least number of words, above after, at which someone may have seen op pause; or 0. */
	uint32_t (*next_stop)(const void *state, const struct op *op, const struct progress *p,
			      uint32_t after);
	/* Optional. The rest of op is lost with this life. */
	void (*lose)(void *state, const struct op *op, const struct progress *p, unsigned life);
	/* Optional. Beyond this many bytes, state is zeros. */
	size_t (*used)(const void *state);
};

extern const struct model names_model, file_model;

/* Fails unless the calls on this subject (see op_subject) have an order that explains their results. */
void search_check(const struct model *model, unsigned subject);
/* Fails if two locks that conflict were held at once, or one was refused for no reason. */
void locks_check(void);
