#include "cli/yaml_keys.h"

#include "base/mem.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <yaml.h>

#define DEPTH_MAX 4

struct reader {
	yaml_parser_t parser;
	yaml_event_t event;
	char key[YAML_KEY_SIZE];
	yaml_key_taker *take;
	void *context;
	struct fault *f;
};

static int refuse(const struct reader *r, const char *why)
{
	return fault_set(r->f, -EINVAL, "line %zu: %s", r->event.start_mark.line + 1, why);
}

static int advance(struct reader *r)
{
	const yaml_parser_t *p = &r->parser;

	yaml_event_delete(&r->event);
	if (yaml_parser_parse(&r->parser, &r->event))
		return r->event.type == YAML_ALIAS_EVENT
			       ? refuse(r,
					"aliases are not supported; write the value out, or put it in quotes")
			       : 0;
	if (p->error == YAML_READER_ERROR)
		return fault_set(r->f, -EINVAL, "byte %zu: %s; save the file as UTF-8 text",
				 p->problem_offset, p->problem);
	return fault_set(r->f, -EINVAL, "line %zu: %s; check the YAML, which is indented with spaces",
			 p->problem_mark.line + 1, p->problem ?: "it cannot be read");
}

static const char *scalar(const struct reader *r)
{
	return (const char *)r->event.data.scalar.value;
}

static bool is_null(const struct reader *r)
{
	return r->event.type == YAML_SCALAR_EVENT &&
	       (!r->event.data.scalar.length ||
		(r->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
		 (!strcmp(scalar(r), "~") || !strcasecmp(scalar(r), "null"))));
}

static int read_scalar(struct reader *r, bool listed)
{
	if (r->event.type != YAML_SCALAR_EVENT)
		return refuse(r, "a list here can hold only plain values");
	if (strlen(scalar(r)) != r->event.data.scalar.length)
		return refuse(r, "a value holds a NUL");
	int rc = is_null(r) ? 0 : r->take(r->context, r->key, scalar(r), listed, r->f);

	return rc < 0 ? refuse(r, r->f->text) : 0;
}

static int read_key(struct reader *r, size_t at)
{
	static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
	size_t len = r->event.type == YAML_SCALAR_EVENT ? r->event.data.scalar.length : 0;

	if (!len || strspn(scalar(r), letters) != len || at + 1 + len >= sizeof(r->key))
		return refuse(r, "that is not a key; write KEY: VALUE, with a space after the colon");
	if (at)
		r->key[at++] = '.';
	for (size_t i = 0; i <= len; i++)
		r->key[at + i] = (char)tolower((unsigned char)scalar(r)[i]);
	return 0;
}

/* The present event is the node's first, and is left at its last. */
static int read_node(struct reader *r, unsigned depth)
{
	size_t at = strlen(r->key);
	int rc;

	if (r->event.type == YAML_SEQUENCE_START_EVENT) {
		while ((rc = advance(r)) == 0 && r->event.type != YAML_SEQUENCE_END_EVENT &&
		       (rc = read_scalar(r, true)) == 0)
			continue;
		return rc;
	}
	if (r->event.type != YAML_MAPPING_START_EVENT)
		return read_scalar(r, false);
	if (depth == DEPTH_MAX)
		return refuse(r, "sections are nested too deeply; check the indentation");
	while ((rc = advance(r)) == 0 && r->event.type != YAML_MAPPING_END_EVENT &&
	       (rc = read_key(r, at)) == 0 && (rc = advance(r)) == 0 && (rc = read_node(r, depth + 1)) == 0)
		r->key[at] = '\0';
	return rc;
}

static int read_stream(struct reader *r)
{
	bool read_one = false;
	int rc = 0;

	while (rc == 0 && (rc = advance(r)) == 0 && r->event.type != YAML_STREAM_END_EVENT) {
		if (r->event.type != YAML_DOCUMENT_START_EVENT || (rc = advance(r)) < 0 || is_null(r))
			continue;
		if (read_one)
			return refuse(r, "a second document begins; keep one");
		if (r->event.type != YAML_MAPPING_START_EVENT)
			return refuse(r, "this is not YAML with sections and keys; write KEY: VALUE");
		read_one = true;
		rc = read_node(r, 0);
	}
	return rc;
}

int yaml_keys_read(struct slice text, yaml_key_taker *take, void *context, struct fault *f)
{
	struct reader r = {.take = take, .context = context, .f = f};

	if (!yaml_parser_initialize(&r.parser))
		abort(); /* out of memory */
	yaml_parser_set_input_string(&r.parser, text.len ? text.data : (const uint8_t *)"", text.len);
	int rc = read_stream(&r);

	yaml_event_delete(&r.event);
	yaml_parser_delete(&r.parser);
	return rc;
}
