/* vigil.h: telling the user of a command that waits which server it waits for. */
#pragma once

#include "mount/control_call.h"

/* As control_find_mount. From the first call that succeeds until vigil_end, a thread looks at that mount now
 * and then, and says on standard error when its servers fall silent. */
int vigil_find_mount(const char *path, struct mountinfo *out, struct fault *f);
/* The same, for a mount that has been found. */
void vigil_begin(const char *point);
void vigil_end(void);
