#include "rpc/key.h"

#include "base/sys.h"
#include "rpc/mac.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

static_assert(MAC_SIZE == KEY_SECRET_SIZE, "a derived secret is one MAC");

void key_generate(const char *fs_name, struct key *admin)
{
	memset(admin, 0, sizeof(*admin));
	snprintf(admin->fs_name, sizeof(admin->fs_name), "%s", fs_name);
	admin->role = KEY_ADMIN;
	random_bytes(admin->fs_id, sizeof(admin->fs_id));
	random_bytes(admin->secret, sizeof(admin->secret));
}

void key_derive_client(const struct key *admin, uint64_t id, struct key *out)
{
	struct buf identity = {0};
	struct wire w = wire_writer(&identity);

	memmove(out, admin, sizeof(*out));
	out->id = id;
	out->role = KEY_CLIENT;
	wire_raw(&w, out->fs_id, sizeof(out->fs_id));
	wire_u64(&w, &out->id);
	wire_u8(&w, &out->role);
	mac_once(admin->secret, "sheen key", buf_slice(&identity), out->secret);
	buf_free(&identity);
}

void key_derive_secret(const struct key *admin, const char *label, uint8_t out[KEY_SECRET_SIZE])
{
	mac_once(admin->secret, "sheen secret", slice_of(label), out);
}
