#include "cli/report.h"

#include "base/mem.h"
#include "mount/source.h"

#include <string.h>

#define REPLACEMENT "\xef\xbf\xbd"

/* The length of the character at text, as Jansson judges it, or 0. */
static size_t character_length(const char *text)
{
	for (size_t len = 1; len <= strnlen(text, 4); len++) {
		json_t *valid = json_stringn(text, len);

		if (valid) {
			json_decref(valid);
			return len;
		}
	}
	return 0;
}

json_t *report_text(const char *text)
{
	json_t *j = json_string(text);
	struct buf mended = {0};

	if (j)
		return j;
	while (*text) {
		size_t len = character_length(text);

		buf_append(&mended, len ? text : REPLACEMENT, len ? len : strlen(REPLACEMENT));
		text += MAX(len, 1);
	}
	j = json_stringn((const char *)mended.data, mended.len);
	buf_free(&mended);
	return j;
}

json_t *report_bytes(struct slice text)
{
	struct buf copy = {0};

	buf_append(&copy, text.data, text.len);
	buf_append(&copy, "", 1);
	json_t *j = report_text((const char *)copy.data);

	buf_free(&copy);
	return j;
}

void report_print_name(struct slice name)
{
	for (size_t i = 0; i < name.len; i++) {
		if (name.data[i] < ' ' || name.data[i] == 0x7f || name.data[i] == '\\')
			printf("\\x%02x", name.data[i]);
		else
			putchar(name.data[i]);
	}
}

json_t *report_count(uint64_t n)
{
	return json_integer((json_int_t)MIN(n, INT64_MAX));
}

bool report_all_answered(const struct client_space *space)
{
	bool all = space->mdt_reachable;

	for (uint32_t i = 0; i < space->target_count; i++)
		all = all && (space->targets[i].usage.reachable || client_target_removed(&space->targets[i]));
	return all;
}

static void add_server(json_t *j, const struct address *address, bool reachable)
{
	char text[ADDRESS_TEXT_SIZE];

	json_object_set_new(j, "address", report_text(source_address_text(address, text)));
	json_object_set_new(j, "reachable", json_boolean(reachable));
}

static void add_figure(json_t *j, const char *key, bool known, uint64_t n)
{
	json_object_set_new(j, key, known ? report_count(n) : json_null());
}

json_t *report_target(uint32_t index, const struct client_target *t)
{
	const struct target_usage *u = &t->usage;
	json_t *target = json_object();

	json_object_set_new(target, "index", report_count(index));
	add_server(target, &t->address, u->reachable);
	if (client_target_removed(t))
		json_object_set_new(target, "address", json_null());
	add_figure(target, "capacity", u->reachable, u->capacity);
	add_figure(target, "used", u->reachable, u->used);
	add_figure(target, "available", u->reachable, u->available);
	add_figure(target, "segments", u->reachable, u->segments);
	return target;
}

static json_t *report_mdts(const struct client_mdts *m)
{
	json_t *all = json_array();

	for (unsigned i = 0; i < m->count; i++) {
		json_t *mdt = json_pack("{si}", "index", i);

		add_server(mdt, &m->of[i].address, m->of[i].reachable);
		add_figure(mdt, "inodes", m->of[i].reachable, m->of[i].inodes);
		json_array_append_new(all, mdt);
	}
	return all;
}

void report_add_servers(json_t *report, const struct control_status *status, const struct client_space *space)
{
	json_t *metadata = json_object(), *targets = json_array();

	add_server(metadata, &status->client.server, space->mdt_reachable);
	add_figure(metadata, "used", space->mdt_reachable, space->mdt_used);
	add_figure(metadata, "available", space->mdt_reachable, space->mdt_available);
	add_figure(metadata, "inodes", space->mdt_reachable, space->inodes);
	add_figure(metadata, "inodes_available", space->mdt_reachable, space->inodes_available);
	for (uint32_t i = 0; i < space->target_count; i++)
		if (!client_target_removed(&space->targets[i]))
			json_array_append_new(targets, report_target(i, &space->targets[i]));
	json_object_set_new(report, "metadata", metadata);
	json_object_set_new(report, "mdts", report_mdts(&space->mdts));
	json_object_set_new(report, "targets", targets);
}

void report_print(json_t *report, bool indented)
{
	json_dumpf(report, stdout, indented ? JSON_INDENT(2) : 0);
	putchar('\n');
	json_decref(report);
}
