/* params.h: Lustre's names for a client's tunables, and what each means here. */
#pragma once

#include "mount/control_call.h"

#include <stdio.h>

#define PARAM_NAME_SIZE 160

enum param_device { ON_LLITE = 1, ON_OSC = 2, ON_MDC = 4, ON_LDLM = 8 };

struct param {
	const char *name;
	enum param_device device;
	enum { PARAM_LIVE, PARAM_FIXED, PARAM_MEANINGLESS, PARAM_LRU_SIZE } kind;
	enum tunable tunable;
	uint64_t unit;	  /* of a live one; or a fixed one's value */
	bool per_target;  /* Sheen's value is the sum over the targets */
	const char *note; /* why it is as it is, or what bounds it */
};

/* A mount, as it was when last asked. */
struct param_mount {
	struct mountinfo info;
	struct control_status status;
	struct client_tuning tuning;
	bool cleared;
};

/* Calls visit with each dotted name that the mount has, and with NULL for those that only lead to others. */
void params_each(struct param_mount *m, void (*visit)(void *context, const char *name, const struct param *p),
		 void *context);
/* What get_param prints after the name, without the last newline; or else fills why, and returns false. */
bool param_value(const struct param_mount *m, const struct param *p, char *text, size_t size,
		 struct fault *why);
/* On 0, f is empty if the parameter now has that value, and otherwise says why not. */
int param_set(struct param_mount *m, const struct param *p, const char *value, struct fault *f);
