/* Whatever a store or a token's server sends: its decoders do not crash, and what they pass is sound. */
#include "base/mem.h"
#include "bucket/listing.h"
#include "bucket/metadata.h"
#include "bucket/spelling.h"
#include "bucket/tokens.h"
#include "bucket/verdict.h"

#include <errno.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool ok)
{
	if (!ok)
		abort();
}

static void check_attrs(const struct object_attrs *a)
{
	require(a->type >= OBJECT_FILE && a->type <= OBJECT_SYMLINK && !(a->mode & ~03777U));
	require(a->mtime.nsec < SECOND && a->atime.nsec < SECOND && metadata_mark_valid(a->mark));
}

static void try_listing(enum bucket_kind kind, struct slice body)
{
	struct object_page page;
	bool hierarchical;

	if (listing_parse(kind, body, slice_of("p/"), 2, &page, &hierarchical) < 0)
		return;
	for (const struct object *o = page.objects; page.count && o < page.objects + page.count; o++) {
		require(o->key.data + o->key.len <= page.keys.data + page.keys.len &&
			!memcmp(o->key.data - 2, "p/", 2));
		if (!o->common)
			check_attrs(&o->attrs);
		require(is_printable(o->version));
	}
	object_page_free(&page);
}

/* Each line is a header. */
static void try_headers(struct slice body)
{
	struct fields headers = {0};
	struct buf copy = {0};
	struct object_attrs a;
	struct verdict v;

	spell_bytes(&copy, body.data, body.len);
	for (char *rest = (char *)copy.data, *value; (value = strsep(&rest, "\n")) && headers.count < 32;) {
		const char *name = strsep(&value, ":");

		fields_set(&headers, name, "%s", value ?: "");
	}
	for (enum bucket_kind kind = BUCKET_S3; kind <= BUCKET_AZURE; kind++) {
		metadata_read(kind, &headers, body, 0, &a);
		check_attrs(&a);

		struct fields foreign = {0};
		metadata_foreign(kind, &headers, &foreign);
		metadata_read(kind, &foreign, slice_of("f"), 0, &a);
		require(!a.has && !a.mark[0] && a.type == OBJECT_FILE);
		fields_free(&foreign);
	}
	verdict_read(200, &headers, body, true, &v);
	require(v.rc < 0 && v.rc != -ENOENT && v.rc != -ENXIO);
	verdict_read(404, &headers, body, true, &v);
	require(v.rc < 0 && (!v.region[0] || aws_region_valid(v.region)));
	fields_free(&headers);
	buf_free(&copy);
}

static void try_token(enum token_form form, struct slice body)
{
	static struct credential c;
	int64_t life;

	if (token_parse(form, body, 1769850902, &c, &life) == 0)
		require(life >= 0 && is_printable(c.id) && is_printable(c.token));
}

static void hear(void *context, struct slice key)
{
	(void)context;
	require(key.len <= OBJECT_KEY_MAX && !memcmp(key.data - 2, "p/", 2));
}

/* The first byte chooses the decoder. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct bucket_url url = {BUCKET_S3, "b", "p/"};

	if (size == 0)
		return 0;
	struct slice body = {data + 1, size - 1};
	unsigned choice = data[0] % 8;
	if (choice < 3)
		try_token(choice, body);
	else if (choice < 5)
		try_listing(choice == 3 ? BUCKET_S3 : BUCKET_AZURE, body);
	else if (choice == 5)
		bucket_events_parse(&url, body, hear, NULL);
	else
		try_headers(body);
	return 0;
}
