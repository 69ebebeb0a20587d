#include "mount/mountinfo.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The kernel writes spaces, tabs, newlines and backslashes as \ and three octal digits. */
static bool unescape(const char *field, char *out, size_t size)
{
	size_t len = 0;

	for (; field && *field && len + 1 < size; field++) {
		if (field[0] == '\\' && strspn(field + 1, "01234567") >= 3) {
			out[len++] = (char)((field[1] - '0') << 6 | (field[2] - '0') << 3 | (field[3] - '0'));
			field += 3;
		} else {
			out[len++] = *field;
		}
	}
	out[len] = '\0';
	return field && !*field;
}

bool mountinfo_parse(char *line, struct mountinfo *out)
{
	enum { ID, PARENT, DEVICE, ROOT, POINT, FLAGS, FIXED_FIELDS };
	const char *field[FIXED_FIELDS], *tag;

	for (int i = 0; i < FIXED_FIELDS; i++)
		field[i] = strsep(&line, " ");
	while ((tag = strsep(&line, " ")) && strcmp(tag, "-") != 0)
		continue;
	if (!tag)
		return false;
	const char *owner = line ? strrchr(line, ' ') : NULL;

	owner = owner ? strstr(owner, ",user_id=") : NULL;
	out->owner = owner ? (uint32_t)strtoul(strchr(owner, '=') + 1, NULL, 10) : 0;
	out->id = strtoull(field[ID], NULL, 10);
	out->read_only = strncmp(field[FLAGS], "ro", 2) == 0;
	return unescape(field[DEVICE], out->device, sizeof(out->device)) &&
	       unescape(field[ROOT], out->root, sizeof(out->root)) &&
	       unescape(field[POINT], out->point, sizeof(out->point)) &&
	       unescape(strsep(&line, " "), out->type, sizeof(out->type)) &&
	       unescape(strsep(&line, " "), out->source, sizeof(out->source));
}

int mountinfo_search(bool (*match)(const struct mountinfo *m, void *context), void *context,
		     struct mountinfo *m)
{
	FILE *table = fopen("/proc/self/mountinfo", "re");
	char *line = NULL;
	size_t size = 0;
	bool found = false;

	if (!table)
		return errno == ENOENT ? -ENOSYS : -errno; /* -ENOENT would blame the caller's path */
	while (!found && getline(&line, &size, table) > 0)
		found = mountinfo_parse(line, m) && match(m, context);
	free(line);
	fclose(table);
	return found;
}

static bool has_id(const struct mountinfo *m, void *id)
{
	return m->id == *(const uint64_t *)id;
}

int mountinfo_of(const char *path, struct mountinfo *out)
{
	struct statx st;

	/* Asking for nothing works on a dead mount and on another user's; the mount id always comes. */
	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT, 0, &st) < 0)
		return -errno;
	if (!(st.stx_mask & STATX_MNT_ID))
		return -ENOSYS;

	uint64_t id = st.stx_mnt_id;
	int rc = mountinfo_search(has_id, &id, out);

	if (rc == 0)
		*out = (struct mountinfo){0};
	return rc < 0 ? rc : 0;
}

bool mountinfo_is_sheen(const struct mountinfo *m)
{
	return strcmp(m->type, MOUNT_TYPE) == 0;
}

static struct slice without_first_slash(struct slice path)
{
	return path.len && path.data[0] == '/' ? (struct slice){path.data + 1, path.len - 1} : path;
}

/* Makes *path relative to dir, if it is that or lies below it. */
static bool descend(struct slice *path, const char *dir)
{
	struct slice d = without_first_slash(slice_of(dir));

	if (!d.len)
		return true;
	if (path->len < d.len || memcmp(path->data, d.data, d.len) != 0 ||
	    (path->len > d.len && path->data[d.len] != '/'))
		return false;
	*path = without_first_slash((struct slice){path->data + d.len, path->len - d.len});
	return true;
}

void mountinfo_localize(const struct mountinfo *m, struct slice path, struct buf *out)
{
	const char *colon = strstr(m->source, ":/"), *name = colon ? colon + 2 : "";
	size_t name_len = strcspn(name, "/");
	struct slice rest = path = without_first_slash(path);

	if (descend(&rest, name + name_len) && descend(&rest, m->root)) {
		buf_append(out, m->point, strlen(m->point));
		if (rest.len && strcmp(m->point, "/") != 0)
			buf_append(out, "/", 1);
		buf_append(out, rest.data, rest.len);
	} else {
		buf_append(out, name, name_len);
		buf_append(out, ":/", 2);
		buf_append(out, path.data, path.len);
	}
}
