/* link_flags.h: the flags of sheen link. */
#pragma once

#include "base/log.h"
#include "bucket/bucket.h"
#include "format/link.h"

struct link_flags {
	struct link_settings settings; /* all but the URL */
	bool instance_identity, wait, json, help;
	const char *for_making; /* the last flag that only the making of a link takes, or NULL */
};

extern const char *const link_event_names[3]; /* by the bit of an enum link_event */

/* Leaves optind at the first operand. */
int link_parse_flags(int argc, char **argv, struct link_flags *out, struct fault *f);
/* Such as 90s or 7d, as whole seconds. */
int link_parse_duration(const char *flag, const char *text, uint32_t least, uint32_t *out, struct fault *f);
/* Writes url into the settings, in the one spelling that has no final slash. */
int link_set_url(struct link_settings *s, const struct bucket_url *url, struct fault *f);
/* A variable_source that needs no context. */
const char *link_environment(void *unused, const char *name);
/* Wipes what bucket_access_find gave, and frees it. */
void link_forget_access(struct buf *access);
