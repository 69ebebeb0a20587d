/* renaming.h: whether a lookup is for a rename, which the kernel's request does not say. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* For a thread that awaits an answer. May take a few milliseconds. false if it may not be traced. */
bool thread_is_renaming(pid_t thread);
