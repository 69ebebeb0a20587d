/* restored.h: what becomes of the mover's notes when the metadata goes back to a backup. */
#pragma once

#include "base/wire.h"

/* The restore adds leap to each inode's data_version. Writes the note's new value to out, or gives false if
 * it stays as it is. */
bool note_restored(uint64_t first, uint64_t second, struct slice value, uint64_t leap, struct wire *out);
