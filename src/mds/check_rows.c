/* Reading rows for a check, and noting what it finds. */
#include "mds/checker.h"
#include "mds/paths.h"
#include "mds/rows.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define PUBLISH_EVERY 1024 /* rows */

int source_get(const struct source *s, struct row_key key, struct record *out)
{
	struct slice value;

	if (!s->view)
		return row_get(s->mdt, key, out);
	int rc = s->view->engine->ops->get(s->view, row_key_slice(&key), &value);

	return rc < 0 ? rc : record_decode(row_key_slice(&key), value, out);
}

int source_seek(const struct source *s, struct row_key from, size_t prefix, struct slice *key,
		struct record *out)
{
	struct slice value;

	if (!s->view)
		return row_seek(s->mdt, from, prefix, key, out);
	int rc = s->view->engine->ops->seek(s->view, row_key_slice(&from), prefix, key, &value);

	return rc < 0 ? rc : record_decode(*key, value, out);
}

bool source_lacks(const struct source *s, struct row_key key)
{
	struct record row;

	return source_get(s, key, &row) == -ENOENT;
}

bool source_lacks_under(const struct source *s, enum record_table table, uint64_t first)
{
	struct slice key;
	struct record row;

	return source_seek(s, row_key1(table, first), PREFIX_FIRST, &key, &row) == -ENOENT;
}

bool check_tick(struct check *k)
{
	if (++k->progress.rows % PUBLISH_EVERY == 0)
		check_publish(k);
	return k->error == 0;
}

static int seek_parent(void *context, uint64_t ino, struct slice *key)
{
	struct record row;

	return source_seek(context, row_key1(TABLE_PARENT, ino), PREFIX_FIRST, key, &row);
}

static void name_finding(struct check *k, struct finding *f)
{
	struct slice key = row_key_slice(&f->key), name = row_key_name(key);
	bool entry = name.len && key.data[0] == TABLE_ENTRY;
	struct path_text path;

	path_trace(seek_parent, &k->source, entry ? row_key_first(key) : f->ino, 0, &path);
	if (!entry || row_key_first(key) != INO_ROOT)
		buf_append(&f->path, path_slice(&path).data, path_slice(&path).len);
	if (entry && f->path.len + 1 + name.len <= ADMIN_PATH_MAX) {
		buf_append(&f->path, "/", 1);
		buf_append(&f->path, name.data, name.len);
	}
	if (slice_compare(buf_slice(&f->path), slice_of("...")) == 0)
		f->path.len = 0;
}

struct finding *check_found(struct check *k, struct finding f, const char *format, ...)
{
	va_list args;

	if (k->count == ADMIN_FINDINGS_MAX) {
		k->progress.unlisted++;
		return NULL;
	}
	va_start(args, format);
	(void)vsnprintf(f.text, sizeof(f.text), format, args);
	va_end(args);
	if (f.ino)
		name_finding(k, &f);
	k->findings = mem_resize(k->findings, ROUND_UP(k->count + 1, 256), sizeof(f));
	k->findings[k->count] = f;
	return &k->findings[k->count++];
}

static bool readable_from(struct check *k, enum record_table table, uint64_t first)
{
	struct slice key;
	struct record row;
	int rc = source_seek(&k->source, row_key1(table, first), PREFIX_TABLE, &key, &row);

	return rc == 0 || rc == -ENOENT;
}

/* The key of a damaged row cannot be believed, so this closes in on its first number from outside. */
static uint64_t locate_damage(struct check *k, enum record_table table, uint64_t bad)
{
	uint64_t step = 1;

	for (; bad + step > bad && !readable_from(k, table, bad + step); step *= 2)
		bad += step;
	while ((step /= 2) > 0)
		if (bad + step > bad && !readable_from(k, table, bad + step))
			bad += step;
	return bad;
}

void check_scan(struct check *k, enum record_table table, row_visitor *visit, void *context)
{
	bool by_inode = table == TABLE_INODE || table == TABLE_ENTRY || table == TABLE_PARENT ||
			table == TABLE_MAP || table == TABLE_XATTRS;
	struct slice key;
	struct record row;

	for (struct row_key from = row_key1(table, 0); check_tick(k);) {
		engine_view_release(k->source.view);
		int rc = source_seek(&k->source, from, PREFIX_TABLE, &key, &row);

		if (rc == -ENOTCONN)
			k->error = rc;
		if (rc == -ENOENT || rc == -ENOTCONN)
			return;
		if (rc == 0) {
			if (visit)
				visit(k, key, &row, context);
			from = row_key_after(key);
			continue;
		}
		uint64_t first = locate_damage(k, table, row_key_first(row_key_slice(&from)));

		k->unreadable = true;
		check_found(k, (struct finding){.kind = "row", .ino = by_inode ? first : 0},
			    "a metadata row ('%c' %" PRIu64 ") cannot be read", table, first);
		if (first == UINT64_MAX)
			return;
		from = row_key1(table, first + 1);
	}
}
