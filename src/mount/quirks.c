#include "mount/quirks.h"

#include <stdlib.h>

/* From 6.19 to 7.1, FUSE_NOTIFY_INVAL_ENTRY passes over missing names and those being looked up. */
bool quirk_keeps_names(const char *release)
{
	char *rest;
	unsigned long major = strtoul(release, &rest, 10);
	unsigned long minor = *rest == '.' ? strtoul(rest + 1, NULL, 10) : 0;

	return (major == 6 && minor >= 19) || (major == 7 && minor <= 1);
}
