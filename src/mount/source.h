/* source.h: what to mount, written as in Lustre: HOST[@tcp][:HOST...]:/FS[/SUBDIR]. */
#pragma once

#include "client/client.h"

#include <limits.h>

#define ADDRESS_TEXT_SIZE (sizeof(struct address) + 8)

struct mount_source {
	struct address servers[CLIENT_SERVERS_MAX];
	size_t server_count;
	char fs_name[FS_NAME_SIZE];
	char subdir[PATH_MAX]; /* with no leading, trailing or doubled slash */
	char text[PATH_MAX];   /* as /proc/mounts shows it */
};

/* Gives every server this port. 0 or -EINVAL. */
int source_parse(const char *text, uint16_t port, struct mount_source *out, struct fault *f);

/* Takes len bytes as a name, an IPv4 address, or an IPv6 address in brackets. 0 or -EINVAL. */
int source_parse_host(const char *text, size_t len, struct address *out, struct fault *f);
/* Decimal digits alone, up to 65535. */
bool source_parse_port(const char *text, uint16_t *out);
/* Writes HOST:PORT, with an IPv6 host in brackets, and returns text. */
const char *source_address_text(const struct address *a, char text[ADDRESS_TEXT_SIZE]);
