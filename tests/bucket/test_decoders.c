/* URLs, metadata, listings, profiles and events. */
#include "base/mem.h"
#include "bucket/listing.h"
#include "bucket/metadata.h"
#include "bucket/profile.h"
#include "bucket/spelling.h"
#include "support/unit.h"

#include <errno.h>
#include <stdio.h>

static void urls_name_a_whole_directory(void **state)
{
	static const char *const bad[] = {"http://b/p",		"s3://",	 "s3:///p",
					  "s3://b//p",		"s3://b/a/../c", "s3://b/.",
					  "s3://k:s@b/p",	"s3://b/\xff",	 "s3://..",
					  "az://a.blob.core/c", "az://c/d.",	 "az://c/a\\b"};
	struct bucket_url url;
	struct fault f;

	(void)state;
	assert_int_equal(bucket_url_parse("s3://my.bucket/a b/c", &url, &f), 0);
	assert_true(url.kind == BUCKET_S3 && !strcmp(url.name, "my.bucket") && !strcmp(url.prefix, "a b/c/"));
	assert_int_equal(bucket_url_parse("az://$web/", &url, &f), 0);
	assert_true(url.kind == BUCKET_AZURE && !strcmp(url.name, "$web") && !url.prefix[0]);
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		if (bucket_url_parse(bad[i], &url, &f) != -EINVAL)
			fail_msg("%s was taken", bad[i]);
}

/* "TYPE UID GID MODE MTIME", with '-' for what is missing. */
static const char *summary(const struct object_attrs *a)
{
	static char text[128];
	FILE *out = fmemopen(text, sizeof(text), "w");

	fputc(" fdl"[a->type], out);
	fprintf(out, a->has & OBJECT_HAS_UID ? " %u" : " -", a->uid);
	fprintf(out, a->has & OBJECT_HAS_GID ? " %u" : " -", a->gid);
	fprintf(out, a->has & OBJECT_HAS_MODE ? " %o" : " -", a->mode);
	fprintf(out, a->has & OBJECT_HAS_MTIME ? " %lld.%u" : " -", (long long)a->mtime.sec, a->mtime.nsec);
	fclose(out);
	return text;
}

#define A "x-amz-meta-"
#define M "x-ms-meta-"
#define MODTIME M "modtime=2026-01-31 10:15:02 +0100"

static void every_convention_is_read(void **state)
{
	static const struct {
		const char *key;
		uint64_t size;
		const char *headers, *wanted;
	} cases[] = {
		{"f", 1,
		 A "file-owner=5;" A "File-Group=6;" A "file-permissions=0106640;" A
		   "file-mtime=1500000007ns",
		 "f 5 6 640 1.500000007"},
		{"f", 1, A "file-mtime=1500", "f - - - 1.500000000"},
		{"f", 1, A "file-mtime=-1ns", "f - - - -1.999999999"},
		{"f", 1, A "file-permissions=0120777", "l - - 777 -"},
		{"d/", 0, A "file-permissions=0106750", "d - - 2750 -"},
		{"f", 0, A "file-permissions=0040750", "f - - 750 -"},
		{"f", 1,
		 A "file-owner=bob;" A "file-group=4294967295;" A "file-permissions=9;" A "file-mtime=1s",
		 "f - - - -"},
		{"d_$folder$", 0, A "x=1", "d - - - -"},
		{"d_$folder$", 1, A "x=1", "f - - - -"},
		{"f", 1, M "owner=5;" M "group=6;" M "permissions=7640;" MODTIME, "f 5 6 1640 1769850902.0"},
		{"f", 1, MODTIME ";" M "sheen_mtime=1769850902000000005", "f - - - 1769850902.5"},
		{"f", 1, MODTIME ";" M "sheen_mtime=1769850901000000005", "f - - - 1769850902.0"},
		{"f", 1, M "posix_owner=5;" M "posix_group=6;" M "permissions=33188;" M "modtime=1000000002",
		 "f 5 6 644 1.2"},
		{"f", 1, M "permissions=rwsr-x--T", "f - - 1750 -"},
		{"d", 0, M "Hdi_isfolder=True;" M "permissions=2775", "d - - 775 -"},
		{"d", 1, M "hdi_isfolder=true", "f - - - -"},
		{"l", 1, M "is_symlink=true", "l - - - -"},
		{"l", 1, M "ftype=LNK", "l - - - -"},
		{"d", 0,
		 "x-ms-owner=$superuser;x-ms-group=7;x-ms-permissions=rwxr-x---+;x-ms-resource-type=directory",
		 "d - 7 750 -"},
		{"f", 1, "x-ms-owner=1;x-ms-permissions=rw-r-----;" M "owner=2;" M "permissions=0600",
		 "f 2 - 600 -"},
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		char *copy = mem_strdup(cases[i].headers), *rest = copy;
		struct fields headers = {0};
		struct object_attrs a;

		for (char *value; (value = strsep(&rest, ";"));) {
			const char *name = strsep(&value, "=");

			fields_set(&headers, name, "%s", value);
		}
		metadata_read(has_prefix(copy, A) ? BUCKET_S3 : BUCKET_AZURE, &headers,
			      slice_of(cases[i].key), cases[i].size, &a);
		assert_string_equal(summary(&a), cases[i].wanted);
		fields_free(&headers);
		free(copy);
	}
}

static void any_time_makes_the_round_trip(void **state)
{
	static const struct stamp times[] = {{0, 0},  {0, 1},	      {-1, 999999999},	      {-1, 0},
					     {-5, 1}, {INT64_MIN, 0}, {INT64_MAX, 999999999}, {1LL << 34, 7}};

	(void)state;
	for (size_t i = 0; i < 2 * COUNT_OF(times); i++) {
		enum bucket_kind kind = i % 2 ? BUCKET_S3 : BUCKET_AZURE;
		struct object_attrs in = {.type = OBJECT_FILE,
					  .has = OBJECT_HAS_MTIME,
					  .mtime = times[i / 2]},
				    out;
		struct fields headers = {0};

		metadata_write(kind, &in, &headers);
		metadata_read(kind, &headers, slice_of("f"), 0, &out);
		assert_true(out.has == in.has && out.mtime.sec == in.mtime.sec &&
			    out.mtime.nsec == in.mtime.nsec);
		fields_free(&headers);
	}
}

static struct object_page page;
static bool hierarchical;

static int list(enum bucket_kind kind, struct slice body)
{
	object_page_free(&page);
	return listing_parse(kind, body, slice_of("p/"), 2, &page, &hierarchical);
}

static const struct object *listed(size_t index, const char *key)
{
	assert_true(index < page.count);
	assert_int_equal(slice_compare(page.objects[index].key, slice_of(key)), 0);
	return &page.objects[index];
}

#define CONTENTS(key, rest) \
	"<Contents><Key>" key "</Key><ETag>&quot;e-1&quot;</ETag><Size>0</Size>" rest "</Contents>"
#define S3_PAGE(inside) "<ListBucketResult>" inside "</ListBucketResult>"
#define LAST "<IsTruncated>false</IsTruncated>"
#define GLACIER "<StorageClass>GLACIER</StorageClass>"

static const char s3_page[] = S3_PAGE(
	CONTENTS("p/a+b%2B%0A", "<LastModified>2026-01-31T09:15:02.500Z</LastModified>" GLACIER) CONTENTS(
		"p/m", "<UserMetadata><X-Amz-Meta-File-Owner>5</X-Amz-Meta-File-Owner></UserMetadata>")
		CONTENTS(
			"p/d_%24folder%24", GLACIER
			"<RestoreStatus><IsRestoreInProgress>false</IsRestoreInProgress></RestoreStatus>") "<CommonPrefixes><Prefix>p/sub%2F</Prefix></CommonPrefixes><IsTruncated>true</IsTruncated>"
													   "<NextContinuationToken>a+b%3D</NextContinuationToken><EncodingType>url</EncodingType>");

static const char azure_page[] =
	"\xef\xbb\xbf<?xml version=\"1.0\"?><EnumerationResults><Blobs>"
	"<Blob><Name>p/a+%41</Name><Properties><Etag>0x1</Etag><Content-Length>9</Content-Length>"
	"<Last-Modified>Sat, 31 Jan 2026 09:15:02 GMT</Last-Modified><AccessTier>Archive</AccessTier>"
	"<ResourceType>file</ResourceType><Owner>3</Owner><Permissions>rw-r-----</Permissions></Properties></Blob>"
	"<BlobPrefix><Name>p/d/</Name><Properties><Etag>0x3</Etag></Properties></BlobPrefix>"
	"<Blob><Name Encoded=\"true\">p%2F%EF%BF%BF</Name><Properties><Etag>0x2</Etag><Content-Length>0</Content-Length>"
	"</Properties><Metadata><hdi_isfolder>true</hdi_isfolder></Metadata></Blob>"
	"</Blobs><NextMarker/></EnumerationResults>";

static void listings_give_keys_as_they_are_stored(void **state)
{
	(void)state;
	assert_int_equal(list(BUCKET_S3, slice_of(s3_page)), 0);
	const struct object *o = listed(0, "a b+\n");
	assert_true(o->archived && !o->described && o->modified.sec == 1769850902 &&
		    !strcmp(o->version, "e-1"));
	assert_true(listed(1, "m")->described);
	assert_string_equal(summary(&page.objects[1].attrs), "f 5 - - -");
	assert_true(listed(2, "d_$folder$")->attrs.type == OBJECT_DIRECTORY && !page.objects[2].archived);
	assert_true(listed(3, "sub/")->common);
	assert_int_equal(slice_compare(buf_slice(&page.next), slice_of("a+b%3D")), 0);

	/* This store has ignored encoding-type. */
	assert_int_equal(list(BUCKET_S3, slice_of(S3_PAGE(CONTENTS("p/a+%41", "") LAST))), 0);
	assert_true(listed(0, "a+%41") && page.next.len == 0);

	assert_int_equal(list(BUCKET_AZURE, slice_of(azure_page)), 0);
	o = listed(0, "a+%41");
	assert_true(o->archived && o->described && o->size == 9 && o->modified.sec == 1769850902 &&
		    hierarchical);
	assert_string_equal(summary(&o->attrs), "f 3 - 640 -");
	assert_true(listed(1, "d/")->common && !page.objects[1].version[0]);
	assert_true(listed(2, "\xef\xbf\xbf")->attrs.type == OBJECT_DIRECTORY && page.next.len == 0);
	object_page_free(&page);
}

static void no_broken_listing_passes_for_a_short_one(void **state)
{
	static const char *const broken[] = {
		S3_PAGE(""),
		S3_PAGE("<IsTruncated>true</IsTruncated>"),
		S3_PAGE(CONTENTS("q/elsewhere", "") LAST),
		S3_PAGE("<Contents><Key>p/a</Key><ETag>e</ETag></Contents>" LAST),
		S3_PAGE("<Contents><Key>p/a</Key><Size>1</Size></Contents>" LAST),
		S3_PAGE("<CommonPrefixes><Prefix>p/</Prefix></CommonPrefixes>" LAST),
		"<!DOCTYPE x [<!ENTITY a \"b\">]>" S3_PAGE(LAST),
		"<Error><Code>InternalError</Code></Error>",
		"<EnumerationResults><Blobs/></EnumerationResults>",
	};

	(void)state;
	for (size_t i = 0; i < 2 * COUNT_OF(broken); i++)
		assert_int_equal(list(i % 2 ? BUCKET_S3 : BUCKET_AZURE, slice_of(broken[i / 2])), -EBADMSG);
	for (size_t len = 0; len < strlen(s3_page); len++)
		assert_int_equal(list(BUCKET_S3, (struct slice){(const uint8_t *)s3_page, len}), -EBADMSG);
	for (size_t len = 0; len < strlen(azure_page); len++)
		assert_int_equal(list(BUCKET_AZURE, (struct slice){(const uint8_t *)azure_page, len}),
				 -EBADMSG);
}

static void profiles_are_read_as_people_write_them(void **state)
{
	static const char *const same[] = {
		"[profile a b]\nkey = v=1#\ns3 =\n  style = path\n",
		"\xef\xbb\xbf# note\r\n[ profile  'a b' ] ; why\r\nKEY:v=1#  # note\r\ns3=\r\n\tstyle=path",
		"[default]\nkey = other\nnonsense\n[a b]\nkey = wrong\n[profile \"a b\"]\r  s3 =\r    style = path\r  key = \"v=1#\"\r",
	};
	static const char *const wrong[][2] = {{"key = SECRET\n", "line 1 of F comes before"},
					       {"[profile a b]\n\nSECRET\n", "line 3 of F is not"},
					       {"[profile a b]\nexport key=SECRET\n", "line 2"},
					       {"[profile a b]\nk=1\nk=SECRET\n", "second value"},
					       {"[profile a b\n", "no ']'"}};
	struct fields p = {0};
	struct fault f;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(same); i++) {
		assert_int_equal(profile_parse(slice_of(same[i]), "F", true, "a b", &p, &f), 1);
		assert_int_equal(p.count, 2);
		assert_string_equal(fields_get(&p, "key"), "v=1#");
		assert_string_equal(fields_get(&p, "s3.style"), "path");
		fields_free(&p);
	}
	assert_int_equal(profile_parse(slice_of(same[0]), "F", false, "a b", &p, &f), 0);
	for (size_t i = 0; i < COUNT_OF(wrong); i++) {
		assert_int_equal(profile_parse(slice_of(wrong[i][0]), "F", true, "a b", &p, &f), -EINVAL);
		assert_contains(f.text, wrong[i][1]);
		assert_null(strstr(f.text, "SECRET"));
	}
}

static void note_key(void *context, struct slice key)
{
	spell(context, "%.*s|", (int)key.len, key.data);
}

#define ABOUT(bucket, key) "{\"bucket\":{\"name\":\"" bucket "\"},\"object\":{\"key\":\"" key "\"}}"

static void events_tell_only_our_keys(void **state)
{
	static const char *const cases[][2] = {
		{"{\"Records\":[{\"s3\":" ABOUT("b", "p%2Fa+b%2B") "},{\"s3\":" ABOUT(
			 "c", "p/x") "},{\"s3\":" ABOUT("b", "pp/x") "}]}",
		 "a b+|"},
		{"{\"detail\":" ABOUT("b", "p/a+b") "}", "a b|a+b|"},
		{"{\"Type\":\"Notification\",\"Message\":\"{\\\"Records\\\":[{\\\"s3\\\":{\\\"bucket\\\":{\\\"name\\\":\\\"b\\\"},"
		 "\\\"object\\\":{\\\"key\\\":\\\"p/sns\\\"}}}]}\"}",
		 "sns|"},
		{"{\"Event\":\"s3:TestEvent\"}", ""},
		{"{\"Records\":[7]}", NULL},
		{"[", NULL},
	};
	struct bucket_url url;

	(void)state;
	assert_int_equal(bucket_url_parse("s3://b/p", &url, NULL), 0);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct buf told = {0};

		assert_int_equal(bucket_events_parse(&url, slice_of(cases[i][0]), note_key, &told),
				 cases[i][1] ? 0 : -EBADMSG);
		assert_string_equal(spelt(&told), cases[i][1] ?: "");
		buf_free(&told);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(urls_name_a_whole_directory),
		cmocka_unit_test(every_convention_is_read),
		cmocka_unit_test(any_time_makes_the_round_trip),
		cmocka_unit_test(listings_give_keys_as_they_are_stored),
		cmocka_unit_test(no_broken_listing_passes_for_a_short_one),
		cmocka_unit_test(profiles_are_read_as_people_write_them),
		cmocka_unit_test(events_tell_only_our_keys),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
