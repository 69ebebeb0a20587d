/*
 * Writing to S3. The store checks every body against its signed SHA-256, or against its CRC32C, which costs
 * a tenth as much at each end. Some stores ignore that, so it stands alone only once it has been echoed.
 */
#include "bucket/errand.h"

#include "base/mem.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define ABANDON_PATIENCE (2 * SECOND)
#define CRC_WORTHWHILE (64 * KIB)

static bool may_check_crc(const struct bucket *b)
{
	return b->maker == MAKER_AMAZON || b->maker == MAKER_MINIO;
}

static void add_crc(struct errand *e, char crc[CRC32C_BASE64_SIZE], bool alone)
{
	digest_crc32c(e->body, crc);
	fields_set(&e->headers, "x-amz-checksum-crc32c", "%s", crc);
	if (alone)
		snprintf(e->payload_hash, sizeof(e->payload_hash), "UNSIGNED-PAYLOAD");
}

static int s3_put(struct writing *x, struct slice body, const struct patience *p, struct fault *f)
{
	struct errand e = errand_new(x->b, "write", "PUT", x->key.text, p);
	char crc[CRC32C_BASE64_SIZE];

	e.body = body;
	writing_describe(x, &e.headers);
	if (may_check_crc(x->b))
		add_crc(&e, crc, x->b->checks_crc && body.len >= CRC_WORTHWHILE);
	return writing_commit(x, STEP_PUT, &e, f);
}

static int after_create(struct errand *e, struct fault *f)
{
	const char *id = fields_get(&e->document, "InitiateMultipartUploadResult/UploadId");
	struct upload *u = e->context;

	if (!id || !*id)
		return fault_set(f, -EAGAIN, "the store's reply names no upload");
	u->id = mem_strdup(id);
	u->with_crc = fields_has(&e->call.reply, "x-amz-checksum-algorithm", "CRC32C");
	return 0;
}

static int create(struct upload *u, bool with_crc, const struct patience *p, struct fault *f)
{
	struct errand e = errand_new(u->writing.b, "write", "POST", u->writing.key.text, p);

	fields_set(&e.query, "uploads", "%s", "");
	writing_describe(&u->writing, &e.headers);
	if (with_crc)
		fields_set(&e.headers, "x-amz-checksum-algorithm", "CRC32C");
	e.answer = "InitiateMultipartUploadResult";
	e.after = after_create;
	e.context = u;
	return errand_finish(&e, f);
}

static int s3_begin(struct upload *u, const struct patience *p, struct fault *f)
{
	struct bucket *b = u->writing.b;
	struct object there;

	/* Only to learn whose server it is. */
	int rc = b->maker == MAKER_UNKNOWN ? object_describe(b, u->writing.key.text, p, &there, f) : 0;
	return rc == -ETIMEDOUT || rc == -EINTR ? rc : create(u, may_check_crc(b), p, f);
}

static int after_part(struct errand *e, struct fault *f)
{
	const char *etag = e->answer ? fields_get(&e->document, "CopyPartResult/ETag")
				     : fields_get(&e->call.reply, "etag");
	struct part *part = e->context;

	if ((!e->answer && e->call.text.len) || !unspell_etag(etag, part->etag, sizeof(part->etag)))
		return fault_set(f, -EAGAIN, "the store's reply to a part is broken");
	return 0;
}

static struct errand part_errand(struct upload *u, unsigned index, const struct patience *p)
{
	struct errand e = errand_new(u->writing.b, "write", "PUT", u->writing.key.text, p);

	fields_set(&e.query, "partNumber", "%u", index + 1);
	fields_set(&e.query, "uploadId", "%s", u->id);
	e.after = after_part;
	e.context = &u->parts[index];
	return e;
}

static int s3_part(struct upload *u, unsigned index, struct slice body, const struct patience *p,
		   struct fault *f)
{
	struct errand e = part_errand(u, index, p);

	e.body = body;
	if (u->with_crc)
		add_crc(&e, u->parts[index].crc, true);
	return errand_finish(&e, f);
}

static int s3_finish(struct upload *u, const struct patience *p, struct fault *f)
{
	struct errand e = errand_new(u->writing.b, "write", "POST", u->writing.key.text, p);
	struct buf body = {0};

	spell(&body, "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
	for (unsigned i = 0; i < u->count; i++) {
		spell(&body, "<Part><PartNumber>%u</PartNumber><ETag>\"", i + 1);
		spell_xml(&body, u->parts[i].etag);
		spell(&body, "\"</ETag>");
		if (u->with_crc)
			spell(&body, "<ChecksumCRC32C>%s</ChecksumCRC32C>", u->parts[i].crc);
		spell(&body, "</Part>");
	}
	spell(&body, "</CompleteMultipartUpload>");
	fields_set(&e.query, "uploadId", "%s", u->id);
	fields_set(&e.headers, "content-type", "application/xml");
	e.body = buf_slice(&body);
	e.answer = "CompleteMultipartUploadResult";
	e.call.waits = ASSEMBLY_TIME;
	int rc = writing_commit(&u->writing, STEP_COMPLETE, &e, f);
	buf_free(&body);
	return rc;
}

static void s3_abandon(struct upload *u)
{
	const struct patience brief = {.span = ABANDON_PATIENCE};
	struct errand e =
		errand_new(u->writing.b, "abandon an upload to", "DELETE", u->writing.key.text, &brief);
	struct fault f;

	fields_set(&e.query, "uploadId", "%s", u->id);
	if (errand_run(&e, &f) < 0 && e.call.status != 404)
		log_warn("%s; its parts stay until a lifecycle rule removes them", f.text);
	errand_free(&e);
}

static void set_source(struct errand *e, const char *from, const char *version, const char *answer)
{
	struct buf source = {0};

	spell(&source, "/%s/", e->b->url.name);
	spell_escaped(&source, from, true);
	fields_set(&e->headers, "x-amz-copy-source", "%s", spelt(&source));
	fields_set(&e->headers, "x-amz-copy-source-if-match", "\"%s\"", version);
	e->doing = "copy to";
	e->answer = answer;
	e->call.waits = ASSEMBLY_TIME;
	buf_free(&source);
}

static int copy_parts(struct upload *u, const char *from, const char *version, const struct patience *p,
		      struct fault *f)
{
	struct object there;
	int rc = create(u, false, p, f);

	u->with_crc = false;
	for (unsigned i = 0; i < u->count && rc == 0; i++) {
		struct errand e = part_errand(u, i, p);
		uint64_t start = (uint64_t)i * u->part_size;

		set_source(&e, from, version, "CopyPartResult");
		fields_set(&e.headers, "x-amz-copy-source-range", "bytes=%" PRIu64 "-%" PRIu64, start,
			   start + upload_part_length(u, i) - 1);
		rc = errand_finish(&e, f);
		u->parts[i].sent = rc == 0;
	}
	/* A store that ignores the condition could have mixed two versions. */
	rc = rc ?: object_describe(u->writing.b, from, p, &there, f);
	if (rc == 0 && strcmp(there.version, version))
		return bucket_fault(u->writing.b, f, -ESTALE, "copy", from, "the object has changed");
	return rc;
}

static int s3_copy(struct writing *x, const char *from, const char *version, const struct patience *p,
		   struct fault *f)
{
	if (x->size > x->b->one_copy_max) {
		struct upload *u =
			upload_new(x, MAX(bucket_part_size(x->b, x->size), x->b->one_copy_max / 4));
		int rc = copy_parts(u, from, version, p, f);

		if (rc == 0)
			return upload_finish(u, p, f);
		upload_abandon(u);
		return rc;
	}
	struct errand e = errand_new(x->b, "copy to", "PUT", x->key.text, p);
	set_source(&e, from, version, "CopyObjectResult");
	fields_set(&e.headers, "x-amz-metadata-directive", "REPLACE");
	writing_describe(x, &e.headers);
	return writing_commit(x, STEP_COPY, &e, f);
}

const struct dialect s3_dialect = {
	.object_max = 10000 * (5 * GIB),
	.parts_max = 10000,
	.put = s3_put,
	.copy = s3_copy,
	.begin = s3_begin,
	.part = s3_part,
	.finish = s3_finish,
	.abandon = s3_abandon,
};
