#include "bucket/access.h"

#include "base/mem.h"
#include "bucket/http.h"
#include "bucket/spelling.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define ACCESS_VERSION 1
#define RELINK "; link the bucket again"

static bool is_url(const char *value)
{
	struct http_address address;

	return http_address_parse(value, &address);
}

static bool is_token_url(const char *value)
{
	char *bare = mem_strdup(value);

	bare[strcspn(bare, "?")] = '\0';
	bool valid = is_url(bare) && is_printable(value) && !strpbrk(value, " #");
	free(bare);
	return valid;
}

static bool is_name(const char *value)
{
	return strlen(value) < CREDENTIAL_ID_SIZE && is_printable(value) && !strchr(value, ' ');
}

static bool is_secret(const char *value)
{
	return strlen(value) < CREDENTIAL_ID_SIZE;
}

static bool is_token(const char *value)
{
	return is_printable(value) && !strpbrk(value, " #");
}

static bool is_account(const char *value)
{
	return strlen(value) < 64 && is_word(value, "-_");
}

static bool is_path(const char *value)
{
	return *value == '/';
}

static const struct {
	const char *name, *meaning;
	bool (*valid)(const char *value);
} settings_known[] = {
	{"source", "kind of credential", is_name},
	{"endpoint", "endpoint", is_url},
	{"ca_bundle", "CA bundle's path", is_path},
	{"region", "region", aws_region_valid},
	{"addressing", "addressing style", is_name},
	{"account", "storage account's name", is_account},
	{"id", "access key ID or client ID", is_name},
	{"secret", "secret key", is_secret},
	{"token", "token", is_token},
	{"token_url", "address that gives tokens", is_token_url},
	{"token_file", "token file's path", is_path},
	{"authorization", "token endpoint's authorization", is_printable},
	{"role", "role", is_printable},
	{"session", "role's session name", is_name},
	{"profile", "profile's name", is_utf8},
	{"credentials_file", "credentials file's path", is_path},
	{"config_file", "config file's path", is_path},
	{"host", "host name", is_printable},
};

static const struct {
	enum bucket_kind kind;
	const char *name, *needs[4];
} sources_known[] = {
	{BUCKET_S3, "keys", {"id", "secret"}},
	{BUCKET_S3, "profile", {"id", "secret", "profile", "host"}},
	{BUCKET_S3, "web_identity", {"token_url", "token_file", "role"}},
	{BUCKET_S3, "container", {"token_url"}},
	{BUCKET_S3, "ec2", {"token_url"}},
	{BUCKET_AZURE, "shared_key", {"endpoint", "account", "secret"}},
	{BUCKET_AZURE, "sas", {"endpoint", "token"}},
	{BUCKET_AZURE, "client_secret", {"endpoint", "token_url", "id", "secret"}},
	{BUCKET_AZURE, "federated", {"endpoint", "token_url", "id", "token_file"}},
	{BUCKET_AZURE, "managed", {"endpoint", "token_url"}},
};

static int check_setting(const struct field *setting, struct fault *f)
{
	for (size_t i = 0; i < COUNT_OF(settings_known); i++) {
		if (strcmp(setting->name, settings_known[i].name))
			continue;
		if (*setting->value && settings_known[i].valid(setting->value))
			return 0;
		return fault_set(f, -EINVAL,
				 "the %s is too long, or has a character that cannot be in one; set it again",
				 settings_known[i].meaning);
	}
	return fault_set(f, -EINVAL,
			 "the bucket's access has a setting that this version lacks; upgrade Sheen");
}

static int check(enum bucket_kind kind, const struct fields *settings, struct fault *f)
{
	const char *source = fields_get(settings, "source");

	for (size_t i = 0; i < settings->count; i++)
		if (check_setting(&settings->items[i], f) < 0)
			return -EINVAL;
	if (!source)
		return 0;
	for (size_t i = 0; i < COUNT_OF(sources_known); i++) {
		const char *const *needs = sources_known[i].needs;

		if (sources_known[i].kind != kind || strcmp(source, sources_known[i].name))
			continue;
		for (size_t n = 0; n < COUNT_OF(sources_known[i].needs) && needs[n]; n++)
			if (!fields_get(settings, needs[n]))
				return fault_set(f, -EINVAL, "the bucket's access lacks its %s" RELINK,
						 needs[n]);
		return 0;
	}
	return fault_set(
		f, -EINVAL,
		"the bucket's access has credentials of a kind that this version lacks; upgrade Sheen");
}

void access_encode(enum bucket_kind kind, const struct fields *settings, struct buf *out)
{
	struct wire w = wire_writer(out);

	wire_u8(&w, &(uint8_t){ACCESS_VERSION});
	wire_u8(&w, &(uint8_t){kind});
	wire_u8(&w, &(uint8_t){settings->count});
	for (size_t i = 0; i < settings->count; i++) {
		wire_text(&w, settings->items[i].name, UINT32_MAX);
		wire_text(&w, settings->items[i].value, UINT32_MAX);
	}
}

int access_decode(enum bucket_kind kind, struct slice access, struct fields *out, struct fault *f)
{
	struct wire w = wire_reader(access);
	char name[32], value[BUCKET_ACCESS_MAX];
	uint8_t version, its_kind, count;

	if (access.len == 0)
		return 0;
	wire_u8(&w, &version);
	if (version != ACCESS_VERSION)
		return fault_set(
			f, -EINVAL,
			"the bucket's access is of version %u, which this version cannot read; upgrade Sheen",
			version);
	wire_u8(&w, &its_kind);
	wire_u8(&w, &count);
	wire_require(&w, its_kind == kind && access.len <= BUCKET_ACCESS_MAX);
	for (unsigned i = 0; i < count && !w.bad; i++) {
		wire_text(&w, name, sizeof(name));
		wire_text(&w, value, sizeof(value));
		wire_require(&w, !w.bad && !fields_get(out, name));
		if (!w.bad)
			fields_set(out, name, "%s", value);
	}
	explicit_bzero(value, sizeof(value));
	if (wire_end(&w) < 0)
		return fault_set(f, -EINVAL,
				 "the bucket's access is damaged, or is for another kind of store" RELINK);
	return check(kind, out, f);
}

static int find(enum bucket_kind kind, const struct search *s)
{
	return (kind == BUCKET_S3 ? access_find_aws(s) : access_find_azure(s)) ?: check(kind, s->out, s->f);
}

int bucket_access_find(const struct bucket_url *url, variable_source *variables, void *context,
		       bool instance_identity, struct buf *out, struct fault *f)
{
	struct fields settings = {0};
	size_t start = out->len;
	int rc = find(url->kind, &(struct search){variables, context, instance_identity, &settings, f});

	if (rc == 0)
		access_encode(url->kind, &settings, out);
	if (out->len - start > BUCKET_ACCESS_MAX) {
		rc = fault_set(f, -EINVAL,
			       "the credentials take more than %d bytes; use a shorter token, or a role",
			       BUCKET_ACCESS_MAX);
		explicit_bzero(out->data + start, out->len - start);
		out->len = start;
	}
	fields_free(&settings);
	return rc;
}

static const char *from_environment(void *context, const char *name)
{
	const char *account = fields_get(context, "account");

	return getenv(name) ?: !strcmp(name, "AZURE_STORAGE_ACCOUNT") ? account : NULL;
}

int access_complete(enum bucket_kind kind, struct fields *settings, struct fault *f)
{
	const char *account = fields_get(settings, "account");
	struct fields own = {0};

	if (fields_get(settings, "source"))
		return 0;
	int rc = find(kind, &(struct search){from_environment, settings, false, &own, f});
	/* Another account's key or signature is of no use here. */
	if (rc < 0 || (account && !fields_has(&own, "account", account))) {
		fields_free(&own);
		return rc;
	}
	fields_set_all(&own, settings);
	fields_free(settings);
	*settings = own;
	return 0;
}

const char *search_variable(const struct search *s, const char *name)
{
	const char *value = s->variables(s->context, name);

	return value && *value ? value : NULL;
}

void search_keep(const struct search *s, const char *setting, const char *value)
{
	if (!value)
		return;
	/* A secret that was made with echo ends in a newline. */
	char *copy = mem_strdup(value);
	fields_set(s->out, setting, "%s", trim_space(copy));
	explicit_bzero(copy, strlen(value));
	free(copy);
}

void search_keep_path(const struct search *s, const char *setting, const char *path)
{
	const char *home = search_variable(s, "HOME");
	char here[PATH_MAX];

	if (!path)
		return;
	if (has_prefix(path, "~/") && home && *home == '/')
		fields_set(s->out, setting, "%s%s", home, path + 1);
	else if (*path != '/' && getcwd(here, sizeof(here)))
		fields_set(s->out, setting, "%s/%s", here, path);
	else
		fields_set(s->out, setting, "%s", path);
}

int search_keep_url(const struct search *s, const char *setting, const char *base, const char *tail,
		    const char *origin)
{
	struct http_address a;

	if (!http_address_parse(base, &a))
		return fault_set(s->f, -EINVAL,
				 "%s is not of the form http[s]://HOST[:PORT][/PATH]; correct it", origin);
	fields_set(s->out, setting, "%s://%s%s%s", a.secure ? "https" : "http", a.host, a.path, tail);
	return 0;
}

const char *aws_domain(const char *region)
{
	return has_prefix(region, "cn-") ? "amazonaws.com.cn" : "amazonaws.com";
}

bool aws_region_valid(const char *region)
{
	return region && strlen(region) < REGION_SIZE && is_word(region, "-_");
}
