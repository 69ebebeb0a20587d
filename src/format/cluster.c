#include "format/cluster.h"

#include "base/mem.h"

#include <string.h>

bool fs_name_valid(const char *name)
{
	size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");

	return len > 0 && len < FS_NAME_SIZE && name[len] == '\0';
}

void wire_address(struct wire *w, struct address *a)
{
	wire_text(w, a->host, sizeof(a->host));
	wire_u16(w, &a->port);
}

void wire_cluster_target(struct wire *w, struct cluster_target *t)
{
	wire_raw(w, t->id, sizeof(t->id));
	wire_address(w, &t->address);
	wire_text(w, t->zone, sizeof(t->zone));
}

void wire_cluster_map(struct wire *w, struct cluster_map *m)
{
	wire_u64(w, &m->version);
	wire_u32(w, &m->count);
	wire_require(w, m->count <= TARGETS_MAX);
	if (!w->out) {
		wire_require(w, m->count <= w->left / FS_ID_SIZE);
		if (w->bad)
			m->count = 0;
		m->targets = mem_zalloc(m->count * sizeof(*m->targets));
	}
	for (uint32_t i = 0; i < m->count; i++)
		wire_cluster_target(w, &m->targets[i]);
}

void cluster_map_copy(struct cluster_map *to, const struct cluster_map *from)
{
	*to = *from;
	to->targets = from->count ? mem_copy(from->targets, from->count * sizeof(*from->targets)) : NULL;
}

void cluster_map_free(struct cluster_map *m)
{
	free(m->targets);
	*m = (struct cluster_map){0};
}
