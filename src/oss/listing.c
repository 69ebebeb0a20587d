#include "oss/listing.h"

#include "rpc/targets.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(FOLDERS == SEGMENT_FOLDERS, "a list is asked for folder by folder");

static int disk_error(const struct target *t, const char *name, int error)
{
	log_error("cannot examine %s/%s: %s", t->path, name, strerror(error));
	return -EIO;
}

int listing_size(struct target *t, uint64_t segment, uint64_t *size)
{
	struct segment_path path = segment_path(segment);
	struct stat st;

	if (fstatat(t->dirfd, path.text, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? -ENOENT : disk_error(t, path.text, errno);
	*size = (uint64_t)st.st_size;
	return S_ISREG(st.st_mode) ? 0 : -ENOENT;
}

/* Returns 0 or an errno. Files under names that no segment would have are not ours. */
static int collect(DIR *dir, const char *folder, uint64_t from, struct buf *found)
{
	for (struct dirent *entry; errno = 0, entry = readdir(dir);) {
		uint64_t segment = strtoull(entry->d_name, NULL, 16);
		struct segment_path path = segment_path(segment);

		if (segment >= from && memcmp(path.text, folder, 2) == 0 &&
		    strcmp(path.text + 3, entry->d_name) == 0)
			buf_append(found, &segment, sizeof(segment));
	}
	return errno;
}

int listing_page(struct target *t, uint8_t folder, uint64_t from, struct wire *out)
{
	struct buf found = {0};
	char name[3];

	(void)snprintf(name, sizeof(name), "%02x", folder);
	int fd = t->disk->ops->open(t->disk, t->dirfd, name, O_RDONLY | O_DIRECTORY);

	if (fd < 0)
		return fd == -ENOENT ? 0 : disk_error(t, name, -fd);
	DIR *dir = fdopendir(fd);
	int error = dir ? collect(dir, name, from, &found) : errno;
	uint64_t *segments = (void *)found.data;
	size_t count = error ? 0 : found.len / sizeof(*segments);

	(void)(dir ? closedir(dir) : close(fd));
	mem_sort_numbers(segments, count);
	for (size_t i = 0; i < MIN(count, SEGMENT_LIST_MAX); i++)
		wire_u64(out, &segments[i]);
	buf_free(&found);
	return error ? disk_error(t, name, error) : 0;
}
