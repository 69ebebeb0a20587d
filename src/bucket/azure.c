/* Writing to Azure Blob. The store checks every body against its MD5. */
#include "bucket/errand.h"

#include "base/mem.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* All of a blob's block IDs must be of one length. This is AzCopy's. */
#define BLOCK_ID_BYTES 36

static int set_body(struct errand *e, struct slice body, struct fault *f)
{
	char md5[MD5_BASE64_SIZE];

	if (!digest_md5(body, md5))
		return bucket_fault(
			e->b, f, -EIO, "write", e->key,
			"OpenSSL has no MD5, by which Azure checks an upload; enable its default provider");
	e->body = body;
	fields_set(&e->headers, "content-md5", "%s", md5);
	return 0;
}

static int azure_put(struct writing *x, struct slice body, const struct patience *p, struct fault *f)
{
	struct errand e = errand_new(x->b, "write", "PUT", x->key.text, p);

	if (set_body(&e, body, f) < 0)
		return -EIO;
	fields_set(&e.headers, "x-ms-blob-type", "BlockBlob");
	writing_describe(x, &e.headers);
	return writing_commit(x, STEP_PUT, &e, f);
}

/* Two writers of one name share its uncommitted blocks, so each upload has IDs of its own. */
static int azure_begin(struct upload *u, const struct patience *p, struct fault *f)
{
	uint8_t random[(BLOCK_ID_BYTES - 6) / 2];

	(void)p, (void)f;
	random_bytes(random, sizeof(random));
	u->id = mem_alloc(2 * sizeof(random) + 1);
	spell_hex(random, sizeof(random), u->id);
	return 0;
}

static void block_id(const struct upload *u, unsigned index, char out[BASE64_SIZE(BLOCK_ID_BYTES)])
{
	char plain[BLOCK_ID_BYTES + 16];

	snprintf(plain, sizeof(plain), "%s-%05u", u->id, index);
	spell_base64(plain, BLOCK_ID_BYTES, out);
}

static int azure_part(struct upload *u, unsigned index, struct slice body, const struct patience *p,
		      struct fault *f)
{
	struct errand e = errand_new(u->writing.b, "write", "PUT", u->writing.key.text, p);
	char id[BASE64_SIZE(BLOCK_ID_BYTES)];

	if (set_body(&e, body, f) < 0)
		return -EIO;
	block_id(u, index, id);
	fields_set(&e.query, "comp", "block");
	fields_set(&e.query, "blockid", "%s", id);
	return errand_finish(&e, f);
}

static int azure_finish(struct upload *u, const struct patience *p, struct fault *f)
{
	struct errand e = errand_new(u->writing.b, "write", "PUT", u->writing.key.text, p);
	char id[BASE64_SIZE(BLOCK_ID_BYTES)];
	struct buf body = {0};

	spell(&body, "<?xml version=\"1.0\" encoding=\"utf-8\"?><BlockList>");
	for (unsigned i = 0; i < u->count; i++) {
		block_id(u, i, id);
		spell(&body, "<Latest>%s</Latest>", id);
	}
	spell(&body, "</BlockList>");
	int rc = set_body(&e, buf_slice(&body), f);
	if (rc == 0) {
		fields_set(&e.query, "comp", "blocklist");
		fields_set(&e.headers, "content-type", "application/xml");
		writing_describe(&u->writing, &e.headers);
		e.call.waits = ASSEMBLY_TIME;
		rc = writing_commit(&u->writing, STEP_COMPLETE, &e, f);
	}
	buf_free(&body);
	return rc;
}

static int azure_copy(struct writing *x, const char *from, const char *version, const struct patience *p,
		      struct fault *f)
{
	struct errand e = errand_new(x->b, "copy to", "PUT", x->key.text, p);

	if (!strcmp(from, x->key.text)) {
		fields_set(&e.query, "comp", "metadata");
	} else {
		e.copy_source = from;
		fields_set(&e.headers, "x-ms-source-if-match", "\"%s\"", version);
	}
	writing_describe(x, &e.headers);
	return writing_commit(x, STEP_COPY, &e, f);
}

const struct dialect azure_dialect = {
	.object_max = 50000 * (4000 * MIB),
	.parts_max = 50000,
	.put = azure_put,
	.copy = azure_copy,
	.begin = azure_begin,
	.part = azure_part,
	.finish = azure_finish,
};
