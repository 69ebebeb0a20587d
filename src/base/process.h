/* process.h: a name for a process that no other process, before or after, can have. */
#pragma once

#include "base/wire.h"

struct process_id {
	uint8_t boot[16];
	uint64_t pid_namespace, time_namespace, started;
	uint32_t pid;
};

/* Zeroed if /proc cannot tell. */
void process_self(struct process_id *out);
/* True only if p ran on this kernel, in our namespaces, and has surely ended (a zombie has). */
bool process_gone(const struct process_id *p);
/* How many cores this process may run on. */
unsigned process_cores(void);
/* Best called before there are any. */
void process_expect_many_threads(void);
void wire_process_id(struct wire *w, struct process_id *p);
