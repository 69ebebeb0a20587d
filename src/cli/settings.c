#include "cli/settings.h"

#include "base/sys.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#define KIND "sheen"

const char *settings_difference(const struct settings *a, const struct settings *b)
{
	if (strcmp(a->listen.host, b->listen.host) != 0)
		return "--listen";
	if (a->listen.port != b->listen.port)
		return "--port";
	if (a->lease_term != b->lease_term)
		return "--lease-term";
	if (strcmp(a->manager.host, b->manager.host) != 0 || a->manager.port != b->manager.port)
		return "--join";
	return NULL;
}

struct address settings_local_address(const struct settings *s)
{
	bool wildcard = strcmp(s->listen.host, "0.0.0.0") == 0 || strcmp(s->listen.host, "::") == 0;

	return wildcard ? (struct address){"127.0.0.1", s->listen.port} : s->listen;
}

static int append(const char *text, size_t len, void *out)
{
	buf_append(out, text, len);
	return 0;
}

void settings_encode(const struct settings *s, struct buf *out)
{
	json_t *j = json_pack("{ss si sb ss si sI ss si sI ss si}", "kind", KIND, "format", SETTINGS_FORMAT,
			      "complete", s->complete, "name", s->name, "targets", (int)s->targets,
			      "target_size", (json_int_t)s->target_size, "listen", s->listen.host, "port",
			      s->listen.port, "lease_term_ms", (json_int_t)(s->lease_term / MILLISECOND),
			      "join", s->manager.host, "join_port", s->manager.port);

	if (!j || json_dump_callback(j, append, out, JSON_INDENT(2)) < 0)
		abort(); /* out of memory */
	buf_append(out, "\n", 1);
	json_decref(j);
}

static bool take_text(const json_t *j, const char *key, char *out, size_t size)
{
	const char *text = json_string_value(json_object_get(j, key));

	return text && (size_t)snprintf(out, size, "%s", text) < size;
}

static int64_t take_number(const json_t *j, const char *key, int64_t max, bool *ok)
{
	const json_t *value = json_object_get(j, key);
	int64_t n = json_integer_value(value);

	if (json_is_integer(value) && n >= 0 && n <= max)
		return n;
	*ok = false;
	return 0;
}

static int take_settings(const json_t *j, struct settings *s)
{
	char kind[sizeof(KIND)];
	bool ok = true;

	if (!take_text(j, "kind", kind, sizeof(kind)) || strcmp(kind, KIND) != 0)
		return -ENOMSG;
	if (take_number(j, "format", INT64_MAX, &ok) > SETTINGS_FORMAT)
		return -EPROTONOSUPPORT;
	s->complete = json_is_true(json_object_get(j, "complete"));
	s->targets = (uint32_t)take_number(j, "targets", SETTINGS_TARGETS_MAX, &ok);
	s->target_size = (uint64_t)take_number(j, "target_size", INT64_MAX, &ok);
	s->listen.port = (uint16_t)take_number(j, "port", UINT16_MAX, &ok);
	s->lease_term = take_number(j, "lease_term_ms", INT32_MAX, &ok) * MILLISECOND;
	s->manager.port = (uint16_t)take_number(j, "join_port", UINT16_MAX, &ok);
	/* An incomplete directory gets emptied, so only an explicit false may mean that. */
	ok = ok && json_is_boolean(json_object_get(j, "complete")) &&
	     take_text(j, "name", s->name, sizeof(s->name)) && fs_name_valid(s->name) &&
	     take_text(j, "listen", s->listen.host, sizeof(s->listen.host)) && s->listen.host[0] &&
	     take_text(j, "join", s->manager.host, sizeof(s->manager.host));
	return ok ? 0 : -EBADMSG;
}

int settings_decode(struct slice text, struct settings *out)
{
	json_t *j = json_loadb((const char *)text.data, text.len, JSON_REJECT_DUPLICATES, NULL);

	*out = (struct settings){0};

	int rc = j ? take_settings(j, out) : -EBADMSG;

	json_decref(j);
	return rc;
}
