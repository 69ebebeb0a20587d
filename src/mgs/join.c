#include "mgs/join.h"

#include "base/mem.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

static bool parse_ipv4(const char *host, uint32_t *out)
{
	struct in6_addr six;

	if (inet_pton(AF_INET6, host, &six) == 1 && IN6_IS_ADDR_V4MAPPED(&six))
		memcpy(out, six.s6_addr + 12, sizeof(*out));
	else if (inet_pton(AF_INET, host, out) != 1)
		return false;
	*out = ntohl(*out);
	return true;
}

static bool is_wildcard(const char *host)
{
	struct in6_addr six;
	uint32_t four;

	if (parse_ipv4(host, &four))
		return four == INADDR_ANY;
	return !host[0] || (inet_pton(AF_INET6, host, &six) == 1 && IN6_IS_ADDR_UNSPECIFIED(&six));
}

static bool is_loopback(const char *host)
{
	struct in6_addr six;
	uint32_t four;

	if (parse_ipv4(host, &four))
		return four >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return inet_pton(AF_INET6, host, &six) == 1 && IN6_IS_ADDR_LOOPBACK(&six);
}

void join_resolve_host(struct address *a, const char *caller)
{
	if (is_wildcard(a->host))
		snprintf(a->host, sizeof(a->host), "%s", is_loopback(caller) ? "" : caller);
}

uint32_t join_find(const struct cluster_map *map, const struct joining_target *t)
{
	uint32_t i = 0;

	if (t->index < map->count && memcmp(map->targets[t->index].id, t->id, FS_ID_SIZE) == 0)
		return t->index;
	while (i < map->count && memcmp(map->targets[i].id, t->id, FS_ID_SIZE) != 0)
		i++;
	return i;
}

static bool same_address(const struct address *a, const struct address *b)
{
	return a->port == b->port && strcmp(a->host, b->host) == 0;
}

int join_apply(struct cluster_map *map, struct mgs_join *join, struct fault *f)
{
	bool seen[TARGETS_MAX] = {false};
	bool changed = false;

	if (join->address.port == 0)
		return fault_set(f, -EINVAL, "a storage server cannot join with port 0");
	map->targets = mem_resize(map->targets, map->count + join->count, sizeof(*map->targets));
	for (struct joining_target *t = join->targets; t < join->targets + join->count; t++) {
		uint32_t index = join_find(map, t);

		if (t->index != TARGET_INDEX_NONE && (t->index != index || index == map->count))
			return fault_set(
				f, -EINVAL,
				"a directory claims to be target %u, but the manager does not know it "
				"as that; check that both belong to the same copy of the file system",
				t->index);
		if (index == TARGETS_MAX)
			return fault_set(f, -ENOSPC, "a file system has at most %u targets", TARGETS_MAX);
		if (seen[index])
			return fault_set(f, -EINVAL, "two directories are both target %u; serve only one",
					 index);
		seen[index] = true;
		t->index = index;

		struct cluster_target *entry = &map->targets[index];
		if (index == map->count) {
			*entry = (struct cluster_target){0};
			memcpy(entry->id, t->id, FS_ID_SIZE);
			map->count++;
		}
		changed |= !same_address(&entry->address, &join->address);
		entry->address = join->address;
	}
	map->version += changed;
	return changed;
}

static bool is_recent(int64_t time, int64_t now)
{
	return time && now - time < TENURE_TIME;
}

int join_check_tenure(const struct cluster_map *map, struct tenure *tenures, const struct mgs_join *join,
		      int64_t now, struct fault *f)
{
	for (uint32_t i = 0; i < join->count; i++) {
		uint32_t index = join->targets[i].index;
		struct tenure *t = &tenures[index];

		if (index >= map->count || map->targets[index].state == TARGET_REMOVED ||
		    same_address(&map->targets[index].address, &join->address) ||
		    !is_recent(t->joined_at, now))
			continue;
		const struct address *at = &map->targets[index].address;
		const char *host = at->host[0] ? at->host : "the manager's host";
		bool alive = is_recent(t->challenged_at, now) && t->joined_at > t->challenged_at;

		t->challenged_at = alive ? 0 : now;
		/* A copy that went on waiting would take over at the other's next restart. */
		if (alive)
			return fault_set(
				f, -EINVAL,
				"target %u is being served at %s port %u, so this is a second copy of it; "
				"move the older away",
				index, host, at->port);
		return fault_set(f, -EAGAIN, "target %u was at %s port %u just now, and may still be", index,
				 host, at->port);
	}
	return 0;
}
