/* usage.h: how much memory this process has, and may have. */
#pragma once

#include <stdint.h>

/* In bytes: the machine's memory, or a container's limit if that is lower. */
uint64_t usage_memory_max(void);
/* In bytes; 0 if /proc cannot tell. */
uint64_t usage_resident(void);
