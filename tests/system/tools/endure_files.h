/* endure_files.h: files that every worker changes and checks. Each function returns false after an error. */
#pragma once

#include "endure.h"

enum { SMALL_CELL = 1001, LARGE_CELL = 70001, ROOM = CELLS * LARGE_CELL + 1 };

static char found[ROOM], wanted[ROOM], former[ROOM];

static inline bool is_small(const struct file *f)
{
	return f < record->files + SMALL_FILES;
}

static inline size_t bytes_in(const struct file *f, uint32_t cells)
{
	return (size_t)cells * (is_small(f) ? SMALL_CELL : LARGE_CELL);
}

static inline const char *folder_of(const struct file *f)
{
	return is_small(f) ? "small" : "large";
}

static inline struct name path_of(const struct file *f)
{
	return name_of(is_small(f) ? "small/file" : "large/file", (unsigned)(f - record->files));
}

static inline struct name draft_of(const struct file *f)
{
	return name_of(is_small(f) ? "small/draft" : "large/draft", (unsigned)me);
}

static inline ssize_t render(const struct file *f, const struct contents *c, char *into)
{
	for (uint32_t i = 0; i < c->cells; i++)
		generate(into + bytes_in(f, i), bytes_in(f, 1), c->version[i]);
	return c->exists ? (ssize_t)bytes_in(f, c->cells) : -1;
}

static inline bool found_is(const struct file *f, const struct contents *c, ssize_t size, char *scratch)
{
	return render(f, c, scratch) == size && (size <= 0 || memcmp(found, scratch, (size_t)size) == 0);
}

/* In this order, since a worker counts its recovery before it removes the note. */
static inline bool may_be_lost(const struct file *f)
{
	return f->unsynced && (noted("hit", f->writer) || record->recoveries[f->writer] != f->recoveries);
}

/* Whether only a first part of the write has survived. Both states have been rendered. */
static inline bool is_torn(const struct file *f, size_t size)
{
	size_t old = bytes_in(f, f->before.cells), same = 0;

	if (!f->in_place || size < old || size > bytes_in(f, f->after.cells))
		return false;
	while (same < size && found[same] == wanted[same])
		same++;
	return same == size || (size == old && memcmp(found + same, former + same, size - same) == 0);
}

static inline bool write_cells(const struct file *f, const char *path, int flags, uint32_t first,
			       uint32_t count, bool sync)
{
	int fd = openat(top, path, flags | (roll(2) ? O_RDWR : O_WRONLY), 0644);

	render(f, &f->after, wanted);
	return WORKED(fd >= 0) &&
	       finish(fd, put(fd, wanted + bytes_in(f, first), bytes_in(f, count), bytes_in(f, first)) &&
				  (!sync || WORKED(fsync(fd) == 0)));
}

static inline void insist(bool ok, const struct file *f, ssize_t size)
{
	if (!ok)
		fprintf(stderr, "worker %d: %s has %zd bytes; worker %d left %zd, %s, after %zd\n", me,
			path_of(f).text, size, f->writer, render(f, &f->after, wanted),
			f->unsynced ? "unsynced" : "synced", render(f, &f->before, former));
	check(ok, "the file is as it was left", __FILE__, __LINE__);
}

/* Checks the file, and makes it durable. */
static inline bool verify_file(struct file *f)
{
	ssize_t size;

	if (!load(path_of(f).text, found, ROOM, &size))
		return false;
	insist(found_is(f, &f->after, size, wanted) || may_be_lost(f), f, size);
	if (f->unsynced && !(sync_name(path_of(f).text) && sync_name(folder_of(f))))
		return false;
	if (may_be_lost(f) && !load(path_of(f).text, found, ROOM, &size))
		return false;
	if (!found_is(f, &f->after, size, wanted)) {
		record->losses++;
		if (found_is(f, &f->before, size, former)) {
			f->after = f->before;
		} else {
			insist(size >= 0 && is_torn(f, (size_t)size), f, size);
			if (!write_cells(f, path_of(f).text, 0, 0, f->after.cells, true))
				return false;
		}
	}
	f->unsynced = false;
	return true;
}

static inline void begin_change(struct file *f, bool in_place)
{
	f->before = f->after;
	f->unsynced = true;
	f->in_place = in_place;
	f->writer = me;
	f->recoveries = record->recoveries[me];
}

static inline void renew_cells(struct file *f, uint32_t first, uint32_t count)
{
	for (uint32_t i = first; i < first + count; i++)
		f->after.version[i] = ++record->versions;
}

static inline bool overwrite(struct file *f, bool sync)
{
	uint32_t first = roll(f->after.cells < CELLS ? f->after.cells + 1 : CELLS);
	uint32_t count = 1 + roll(1 + roll(CELLS - first));

	begin_change(f, true);
	renew_cells(f, first, count);
	if (first + count > f->after.cells)
		f->after.cells = first + count;
	return write_cells(f, path_of(f).text, 0, first, count, sync);
}

static inline bool shorten(struct file *f, bool sync)
{
	int fd = openat(top, path_of(f).text, O_WRONLY);

	begin_change(f, false);
	f->after.cells = roll(f->after.cells + 1);
	return WORKED(fd >= 0) && finish(fd, WORKED(ftruncate(fd, (off_t)bytes_in(f, f->after.cells)) == 0) &&
						     (!sync || WORKED(fsync(fd) == 0)));
}

/* The draft was never synced, so its name can go with the mount's session. */
static inline bool publish(const struct file *f, bool sync)
{
	int rc = renameat(top, draft_of(f).text, top, path_of(f).text);

	if (rc < 0 && errno == ENOENT)
		errno = EIO;
	return WORKED(rc == 0) && (!sync || sync_name(folder_of(f)));
}

static inline bool replace(struct file *f, bool sync)
{
	begin_change(f, false);
	f->after = (struct contents){.exists = true, .cells = 1 + roll(roll(2) ? CELLS : 4)};
	renew_cells(f, 0, f->after.cells);
	return write_cells(f, draft_of(f).text, O_CREAT | O_EXCL, 0, f->after.cells, false) &&
	       publish(f, sync);
}

static inline bool copy_to(int to, const struct file *source)
{
	int from = openat(top, path_of(source).text, O_RDONLY);
	ssize_t done;

	if (!WORKED(from >= 0))
		return false;
	while ((done = copy_file_range(from, NULL, to, NULL, ROOM, 0)) > 0)
		;
	return finish(from, WORKED(done == 0));
}

static inline bool clone_file(struct file *f, const struct file *source, bool sync)
{
	int to = openat(top, draft_of(f).text, O_WRONLY | O_CREAT | O_EXCL, 0644);

	begin_change(f, false);
	f->after = source->after;
	return WORKED(to >= 0) && finish(to, copy_to(to, source)) && publish(f, sync);
}

static inline bool remove_file(struct file *f, bool sync)
{
	begin_change(f, false);
	f->after = (struct contents){0};
	return WORKED(unlinkat(top, path_of(f).text, 0) == 0) && (!sync || sync_name(folder_of(f)));
}

static inline struct file *take_file(bool small)
{
	for (;;) {
		struct file *f =
			&record->files[small ? roll(SMALL_FILES) : SMALL_FILES + roll(FILES - SMALL_FILES)];

		if (!atomic_exchange(&f->taken, true))
			return f;
		usleep(1000);
	}
}

static inline bool change_file(struct file *f)
{
	unsigned choice = f->after.exists ? roll(10) : roll(4);
	bool sync = roll(3) == 0, ok;

	if (choice == 0) {
		struct file *source = take_file(is_small(f));

		ok = verify_file(source) &&
		     (source->after.exists ? clone_file(f, source, sync) : replace(f, sync));
		source->taken = false;
	} else {
		ok = (choice < 4   ? replace
		      : choice < 8 ? overwrite
		      : choice < 9 ? shorten
				   : remove_file)(f, sync);
	}
	if (ok && sync)
		f->unsynced = false;
	return ok;
}
