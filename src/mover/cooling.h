/* cooling.h: the cool tier. It releases what has gone unread, and the least used when the targets fill up. */
#pragma once

#include "mover/task.h"

/* For the main thread. */
void cooling_tend(struct mover *m);
