#include "rpc/grant.h"

#include "base/mem.h"
#include "rpc/mac.h"

#include <string.h>

struct grant_signer {
	struct mac *mac;
	struct buf message;
};

struct grant_signer *grant_signer_new(const struct key *admin)
{
	struct grant_signer *s = mem_zalloc(sizeof(*s));
	uint8_t secret[KEY_SECRET_SIZE];

	key_derive_secret(admin, "grant", secret);
	s->mac = mac_new(secret);
	explicit_bzero(secret, sizeof(secret));
	return s;
}

void grant_signer_free(struct grant_signer *s)
{
	if (!s)
		return;
	mac_free(s->mac);
	buf_free(&s->message);
	free(s);
}

static void sign(struct grant_signer *s, uint64_t segment, struct grant g, uint8_t out[MAC_SIZE])
{
	struct wire w = wire_writer(&s->message);

	s->message.len = 0;
	wire_u64(&w, &segment);
	wire_u8(&w, &g.rights);
	wire_u32(&w, &g.frame_offset);
	wire_u32(&w, &g.first_block);
	wire_u32(&w, &g.end_block);
	wire_i64(&w, &g.expires);
	mac_sign(s->mac, buf_slice(&s->message), out);
}

void grant_sign(struct grant_signer *s, uint64_t segment, struct grant *g)
{
	uint8_t mac[MAC_SIZE];

	sign(s, segment, *g, mac);
	memcpy(g->mac, mac, sizeof(g->mac));
}

bool grant_genuine(struct grant_signer *s, uint64_t segment, const struct grant *g)
{
	uint8_t mac[MAC_SIZE];

	sign(s, segment, *g, mac);
	return mac_equal(g->mac, mac, sizeof(g->mac));
}
