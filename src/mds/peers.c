#include "mds/peers.h"

#include "base/mem.h"
#include "base/sys.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

#define PEER_VERSION 1
#define PREFIX_LEN sizeof(PEER_KEY_PREFIX) /* with the MDT */
#define SILENT_AFTER (4 * SECOND)
#define FORGOTTEN_AFTER (86400 * SECOND)

struct peer_key {
	uint8_t bytes[PREFIX_LEN + sizeof(uint64_t) + 1]; /* and a zero, to seek past it */
};

static struct slice key_of(const struct peers *p, uint64_t id, struct peer_key *k)
{
	*k = (struct peer_key){PEER_KEY_PREFIX};
	k->bytes[PREFIX_LEN - 1] = p->mdt;
	id = htobe64(id);
	memcpy(k->bytes + PREFIX_LEN, &id, sizeof(id));
	return (struct slice){k->bytes, sizeof(k->bytes) - 1};
}

void wire_peer(struct wire *w, struct peer *p)
{
	uint8_t version = PEER_VERSION;

	wire_u8(w, &version);
	wire_u64(w, &p->id);
	wire_address(w, &p->address);
	wire_u64(w, &p->epoch);
	wire_u64(w, &p->pulse);
	wire_require(w, version == PEER_VERSION && p->id != 0 && p->address.host[0]);
}

static int64_t silence_of(const struct peers *before, const struct peer *now, int64_t elapsed)
{
	for (size_t i = 0; i < before->count; i++)
		if (before->all[i].id == now->id && before->all[i].pulse == now->pulse)
			return before->all[i].silent_for + elapsed;
	return 0;
}

int peers_read(struct peers *p, struct engine_view *v, int64_t elapsed)
{
	struct peer_key last;
	struct slice from = key_of(p, 0, &last), key, value;
	struct peers now = {.mdt = p->mdt};
	int rc;

	while ((rc = v->engine->ops->seek(v, from, PREFIX_LEN, &key, &value)) == 0 &&
	       key.len < sizeof(last)) {
		struct wire w = wire_reader(value);
		struct peer peer = {0};

		memset(last.bytes, 0, sizeof(last.bytes));
		memcpy(last.bytes, key.data, key.len);
		from = (struct slice){last.bytes, key.len + 1};
		wire_peer(&w, &peer);
		if (wire_end(&w) < 0)
			continue;
		peer.silent_for = silence_of(p, &peer, elapsed);
		now.all = mem_resize(now.all, now.count + 1, sizeof(peer));
		now.all[now.count++] = peer;
	}
	peers_free(p);
	*p = now;
	/* The rows only advise, so a damaged one must not keep a standby from taking over. */
	return rc == -ENOENT || rc == -EIO ? 0 : rc;
}

int64_t peers_silence(const struct peers *p, uint64_t epoch)
{
	for (size_t i = 0; i < p->count; i++)
		if (epoch && p->all[i].epoch == epoch)
			return p->all[i].silent_for;
	return NEVER;
}

void peers_free(struct peers *p)
{
	free(p->all);
	*p = (struct peers){.mdt = p->mdt};
}

static bool is_stale(const struct peer *p, const struct peer *self)
{
	bool replaced =
		p->address.port == self->address.port && strcmp(p->address.host, self->address.host) == 0;

	return p->id != self->id && p->silent_for > (replaced ? SILENT_AFTER : FORGOTTEN_AFTER);
}

int peers_beat(const struct peers *p, struct engine *e, struct peer *self)
{
	struct engine_write writes[2];
	struct engine_batch batch = {.writes = writes, .count = 1};
	struct peer_key keys[COUNT_OF(writes)];
	struct buf value = {0};
	struct wire w = wire_writer(&value);

	self->pulse = random_u64();
	wire_peer(&w, self);
	writes[0] = (struct engine_write){.key = key_of(p, self->id, &keys[0]), .value = buf_slice(&value)};
	for (size_t i = 0; i < p->count && batch.count == 1; i++)
		if (is_stale(&p->all[i], self))
			writes[batch.count++] = (struct engine_write){
				.key = key_of(p, p->all[i].id, &keys[1]), .erase = true};
	int rc = e->ops->commit(e, &batch);

	buf_free(&value);
	return rc;
}

int peers_leave(const struct peers *p, struct engine *e, const struct peer *self)
{
	struct peer_key key;
	struct engine_write write = {.key = key_of(p, self->id, &key), .erase = true};

	return e->ops->commit(e, &(struct engine_batch){.writes = &write, .count = 1});
}

void peers_list(const struct peers *p, uint64_t active, struct roster *out)
{
	out->count = 0;
	for (int state = SERVER_ACTIVE; state <= SERVER_SILENT; state++) {
		for (const struct peer *s = p->all; s && s < p->all + p->count && out->count < ROSTER_MAX;
		     s++) {
			uint8_t is = s->id == active		    ? SERVER_ACTIVE
				     : s->silent_for > SILENT_AFTER ? SERVER_SILENT
								    : SERVER_STANDBY;

			if (is == state)
				out->servers[out->count++] = (struct roster_entry){s->address, is};
		}
	}
}
