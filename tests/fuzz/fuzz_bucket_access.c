/* URLs, profiles, variables and stored access: what is found can be stored, and what is stored can be opened.
 */
#include "base/mem.h"
#include "bucket/access.h"
#include "bucket/profile.h"
#include "bucket/spelling.h"

#include <errno.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* None that names a file to be read. */
static const char *variable(void *context, const char *name)
{
	return !strcmp(name, "HOME") || !strcmp(name, "AWS_CONFIG_FILE") ||
			       !strcmp(name, "AWS_SHARED_CREDENTIALS_FILE")
		       ? NULL
		       : fields_get(context, name);
}

/* The first line is a URL, and the others are variables. Nothing here sends anything. */
static void try_variables(char *rest, bool instance_identity)
{
	struct fields variables = {0}, decoded = {0};
	struct buf access = {0};
	struct bucket_url url;
	struct fault f;

	if (bucket_url_parse(strsep(&rest, "\n"), &url, &f) < 0)
		return;
	for (char *value; (value = strsep(&rest, "\n")) && variables.count < 32;) {
		const char *name = strsep(&value, "=");

		fields_set(&variables, name, "%s", value ?: "");
	}
	if (bucket_access_find(&url, variable, &variables, instance_identity, &access, &f) == 0 &&
	    (access_decode(url.kind, buf_slice(&access), &decoded, &f) < 0 ||
	     (!instance_identity &&
	      (fields_has(&decoded, "source", "ec2") || fields_has(&decoded, "source", "managed")))))
		abort();
	fields_free(&decoded);
	fields_free(&variables);
	buf_free(&access);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bucket_url url = {size > 1 && data[1] == BUCKET_AZURE ? BUCKET_AZURE : BUCKET_S3, "bkt", ""};
	struct slice input = {data, size};
	struct fields profile = {0};
	struct buf copy = {0};
	struct bucket *b;
	struct fault f;

	if (size > 0 && bucket_open(&url, input, &b, &f) == 0)
		bucket_close(b);
	profile_parse(input, "file", size % 2, "default", &profile, &f);
	fields_free(&profile);
	spell_bytes(&copy, data, size);
	try_variables((char *)copy.data, size % 2);
	buf_free(&copy);
	return 0;
}
