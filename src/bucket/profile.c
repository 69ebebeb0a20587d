#include "bucket/profile.h"

#include "base/file.h"
#include "base/mem.h"
#include "bucket/spelling.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define PROFILE_FILE_MAX (4 * MIB)
#define SETTINGS_MAX 256

struct reading {
	const char *profile;
	bool config, in_section, wanted, found;
	struct fields settings;
	const char *parent; /* the last setting, if it had no value: those indented further are its own */
	size_t parent_indent;
};

static char *unquote(char *text)
{
	size_t len = strlen(text);

	if (len < 2 || !strchr("\"'", text[0]) || text[len - 1] != text[0])
		return text;
	text[len - 1] = '\0';
	return text + 1;
}

/* Each of these returns what is wrong with the line, or NULL. */
static const char *read_section(struct reading *r, char *line)
{
	char *end = strchr(line, ']');

	if (!end)
		return "has no ']'";
	*end = '\0';
	char *name = trim_space(line + 1);
	bool labelled = r->config && has_prefix(name, "profile") && isspace((uint8_t)name[7]);
	if (labelled)
		name = unquote(trim_space(name + 7));
	r->wanted = !strcmp(name, r->profile) && (!r->config || labelled || !strcmp(name, "default"));
	r->found |= r->wanted;
	r->in_section = true;
	r->parent = NULL;
	return NULL;
}

static void cut_comment(char *value)
{
	for (; *value; value++)
		if (isspace((uint8_t)value[0]) && (value[1] == '#' || value[1] == ';'))
			value[1] = '\0';
}

static const char *read_setting(struct reading *r, char *line, size_t indent)
{
	char *value = strpbrk(line, "=:");
	struct buf name = {0};

	if (!r->in_section)
		return "comes before any [section]";
	if (!r->wanted)
		return NULL;
	if (!value)
		return "is not of the form NAME = VALUE";
	*value++ = '\0';
	cut_comment(value);
	value = unquote(trim_space(value));
	line = trim_space(line);
	if (!is_word(line, "_-."))
		return "does not begin with a setting's name";
	bool nested = r->parent && indent > r->parent_indent;
	if (!nested) {
		r->parent = *value ? NULL : line;
		r->parent_indent = indent;
	}
	if (!*value)
		return NULL;
	if (r->settings.count == SETTINGS_MAX)
		return "is one setting too many";
	spell(&name, "%s%s%s", nested ? r->parent : "", nested ? "." : "", line);
	const char *earlier = fields_get(&r->settings, spelt(&name));
	bool clash = earlier && strcmp(earlier, value);
	fields_set(&r->settings, spelt(&name), "%s", value);
	buf_free(&name);
	return clash ? "gives a setting a second value" : NULL;
}

static const char *read_line(struct reading *r, char *line)
{
	size_t indent = strspn(line, " \t");

	line = trim_space(line);
	if (!*line || *line == '#' || *line == ';')
		return NULL;
	return *line == '[' ? read_section(r, line) : read_setting(r, line, indent);
}

int profile_parse(struct slice text, const char *path, bool config, const char *profile, struct fields *out,
		  struct fault *f)
{
	struct reading r = {.profile = profile, .config = config};
	const char *wrong = NULL;
	struct buf copy = {0};
	unsigned number = 0;

	if (text.len && memchr(text.data, 0, text.len))
		return fault_set(f, -EINVAL, "%s is not UTF-8 text; save it as that", path);
	spell_bytes(&copy, text.data, text.len);
	char *next = (char *)copy.data;
	for (next += has_prefix(next, "\xef\xbb\xbf") ? 3 : 0; *next && !wrong; number++) {
		char *line = next, *end = line + strcspn(line, "\r\n");

		next = end + (has_prefix(end, "\r\n") ? 2 : *end != '\0');
		*end = '\0';
		wrong = read_line(&r, line);
	}
	if (!wrong)
		fields_set_all(out, &r.settings);
	fields_free(&r.settings);
	explicit_bzero(copy.data, copy.len);
	buf_free(&copy);
	return wrong ? fault_set(f, -EINVAL, "line %u of %s %s; correct it", number, path, wrong) : r.found;
}

static int load(const char *path, bool config, const char *profile, struct fields *out, struct fault *f)
{
	struct buf text = {0};

	if (!path)
		return 0;
	int rc = file_load(AT_FDCWD, path, PROFILE_FILE_MAX, &text);
	if (rc == -ENOENT || rc == -ENOTDIR)
		rc = 0;
	else if (rc < 0)
		rc = fault_set(f, -EACCES, "cannot read %s: %s", path, strerror(-rc));
	else
		rc = profile_parse(buf_slice(&text), path, config, profile, out, f);
	if (text.data)
		explicit_bzero(text.data, text.len);
	buf_free(&text);
	return rc;
}

int profile_load(const char *config_file, const char *credentials_file, const char *profile,
		 struct fields *out, struct fault *f)
{
	struct fields keys = {0};
	int first = load(config_file, true, profile, out, f);
	int second = first < 0 ? first : load(credentials_file, false, profile, &keys, f);

	/* A token goes with its own keys. */
	if (fields_get(&keys, "aws_access_key_id")) {
		fields_unset(out, "aws_secret_access_key");
		fields_unset(out, "aws_session_token");
	}
	fields_set_all(out, &keys);
	fields_free(&keys);
	return second < 0 ? second : first | second;
}
