#include "oss/identity.h"

#include "base/file.h"
#include "base/hash.h"
#include "rpc/mgs_messages.h"

#include <errno.h>

#define IDENTITY_MAGIC UINT64_C(0x54534f4e45454853) /* "SHEENOST" */
#define IDENTITY_SIZE_MAX 65536

/* Every version begins so. */
static void wire_preamble(struct wire *w, uint32_t *version)
{
	uint64_t magic = IDENTITY_MAGIC;

	wire_u64(w, &magic);
	wire_u32(w, version);
	wire_require(w, magic == IDENTITY_MAGIC && *version > 0);
}

static void wire_identity(struct wire *w, struct identity *id)
{
	wire_raw(w, id->fs_id, sizeof(id->fs_id));
	wire_raw(w, id->target_id, sizeof(id->target_id));
	wire_u32(w, &id->index);
	wire_u64(w, &id->limit);
	wire_require(w, id->index < TARGETS_MAX || id->index == TARGET_INDEX_NONE);
}

int identity_decode(struct slice bytes, struct identity *out)
{
	struct wire w = wire_reader(bytes);
	uint32_t version = 0, crc = 0;

	wire_preamble(&w, &version);
	if (!w.bad && version > IDENTITY_VERSION)
		return -EPROTONOSUPPORT;
	wire_identity(&w, out);
	wire_u32(&w, &crc);
	if (wire_end(&w) < 0 || crc != hash_crc32c(0, bytes.data, bytes.len - sizeof(crc)))
		return -EBADMSG;
	return 0;
}

int identity_load(int dirfd, struct identity *out)
{
	struct buf bytes = {0};
	int rc = file_load(dirfd, IDENTITY_FILE, IDENTITY_SIZE_MAX, &bytes);

	if (rc == 0)
		rc = identity_decode(buf_slice(&bytes), out);
	buf_free(&bytes);
	return rc == -EFBIG ? -EBADMSG : rc;
}

int identity_save(int dirfd, const struct identity *id)
{
	struct buf bytes = {0};
	struct wire w = wire_writer(&bytes);

	wire_preamble(&w, &(uint32_t){IDENTITY_VERSION});
	wire_identity(&w, (struct identity *)id);
	wire_u32(&w, &(uint32_t){hash_crc32c(0, bytes.data, bytes.len)});
	int rc = file_replace(dirfd, IDENTITY_FILE, bytes.data, bytes.len, 0600);
	buf_free(&bytes);
	return rc;
}
