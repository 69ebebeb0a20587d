/* df_print.h: a file system's space, as lfs df shows it. */
#pragma once

#include "client/client.h"

#include <stdio.h>

struct df_style {
	unsigned base; /* 1024 or 1000 for rounded figures; 0 for KiB */
	bool inodes, hide_silent;
};

void df_print(FILE *out, const char *fs_name, const char *point, const struct client_space *s,
	      const struct df_style *style);
