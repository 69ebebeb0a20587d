/* target_add.h: sheen target add. */
#pragma once

#include <stdbool.h>

/* Each of the three may be NULL. Returns an exit status. */
int target_add(const char *dir, const char *place, const char *size, bool json);
