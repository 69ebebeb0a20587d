/* quirks.h: faults of particular versions of Linux. */
#pragma once

#include <stdbool.h>

/* Whether a kernel of that release, as uname gives it, may keep a name that it is told to forget. */
bool quirk_keeps_names(const char *release);
