/* copies.h: what befalls the copies of a mirrored run, beside its other faults, and what must hold of them.
 */
#pragma once

/* Starts an operator, who drains, rebalances and scrubs, and meets with a lost target or a rotten block. */
void copies_begin(void);
/* Once the faults are over: every segment must get two sound copies, on two servers if there are two. */
void copies_end(void);
