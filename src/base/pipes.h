/*
 * pipes.h: pipes through which pages go to a socket without being copied. A few are kept for the whole
 * process, since making one costs about as much as filling it. Thread-safe.
 */
#pragma once

#include "base/mem.h"

#include <stdbool.h>

#define PIPE_CAPACITY MIB /* of whole pages */

struct pipe {
	int out, in; /* the ends to read and to write */
};

/* Gives an empty one. False if the system has none to spare. */
bool pipe_borrow(struct pipe *p);
/* One that may not be empty is closed, so nobody gets another's bytes. */
void pipe_return(struct pipe p, bool empty);
/* Closes those that are kept. Call it now and then. */
void pipes_trim(void);
