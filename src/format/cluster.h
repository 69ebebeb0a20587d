/* cluster.h: what a file system is called, and where its targets are. */
#pragma once

#include "base/wire.h"

#define FS_NAME_SIZE 33
#define FS_ID_SIZE 16
#define ZONE_NAME_SIZE 33
#define TARGETS_MAX 8192

struct address {
	char host[256]; /* a name, or an IPv4 or IPv6 address without brackets */
	uint16_t port;
};

struct cluster_target {
	uint8_t id[FS_ID_SIZE]; /* also stored in the target's directory */
	struct address address; /* an empty host means the manager's */
	char zone[ZONE_NAME_SIZE];
};

/* A target's index is its place in targets, and is never reused. */
struct cluster_map {
	uint64_t version; /* rises with every change */
	uint32_t count;
	struct cluster_target *targets;
};

/* In bytes, as the target's own server counts them. */
struct target_usage {
	bool reachable;
	uint64_t capacity, used, available, segments;
};

/* 1 to 32 letters, digits, '-' and '_'. */
bool fs_name_valid(const char *name);
void wire_address(struct wire *w, struct address *a);
void wire_cluster_target(struct wire *w, struct cluster_target *t);
/* A decoded map must be freed, even if the reader went bad. */
void wire_cluster_map(struct wire *w, struct cluster_map *m);
void cluster_map_copy(struct cluster_map *to, const struct cluster_map *from);
void cluster_map_free(struct cluster_map *m);
