/* A tree of files whose names and bytes follow from their numbers. */
#include "fleet.h"

#include "base/mem.h"
#include "gauge/pattern.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

struct dataset dataset;

long must(long rc, const char *action)
{
	if (rc < 0)
		errx(1, "cannot %s: %s", action, strerror((int)-rc));
	return rc;
}

struct name file_name(long file)
{
	struct name n;

	snprintf(n.text, sizeof(n.text), "sample-%09ld.bin", file);
	return n;
}

static struct attr find(struct client *c, uint64_t dir, const char *name)
{
	struct client_entry e;

	must(client_lookup(c, dir, slice_of(name), &e), "look a name up");
	if (!e.attr.ino)
		errx(1, "%s is missing", name);
	return e.attr;
}

uint64_t make_dir(struct client *c, uint64_t parent, const char *name)
{
	struct client_entry e;

	must(client_create(c, parent, slice_of(name), &(struct client_new){.mode = S_IFDIR | 0755}, &e),
	     "make a directory");
	return e.attr.ino;
}

uint64_t find_dir(struct client *c, long file)
{
	const long steps[] = {file / FANOUT / FANOUT, file / FANOUT % FANOUT};
	uint64_t dir = find(c, client_root(c), dataset.name).ino;
	struct name n;

	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		uint64_t parent = dir;

		snprintf(n.text, sizeof(n.text), "%ld", steps[i]);
		dir = find(c, parent, n.text).ino;
		client_forget(c, parent, 1);
	}
	return dir;
}

uint64_t find_file(struct client *c, uint64_t dir, long file)
{
	struct attr a = find(c, dir, file_name(file).text);

	if (a.size != dataset.file_size)
		errx(1, "%s has the wrong size", file_name(file).text);
	return a.ino;
}

void write_file(struct client *c, uint64_t dir, long file, bool durable)
{
	static uint8_t data[CLIENT_IO_MAX];
	struct client_entry e;
	struct client_file *f;

	must(client_create(c, dir, slice_of(file_name(file).text),
			   &(struct client_new){.mode = S_IFREG | 0644}, &e),
	     "create");
	must(client_file_open(c, e.attr.ino, OPEN_WRITE, &f), "open");
	for (size_t at = 0; at < dataset.file_size; at += sizeof(data)) {
		size_t length = MIN(dataset.file_size - at, sizeof(data));

		pattern_fill(data, length, file, at);
		if (must(client_write(c, f, at, (struct slice){data, length}, 0), "write") != (long)length)
			errx(1, "a short write to %s", file_name(file).text);
	}
	if (durable)
		must(client_fsync(c, f), "sync");
	must(client_file_flush(c, f, 0), "close");
	client_file_close(c, f);
	client_forget(c, e.attr.ino, 1);
}

void check_file(struct client *c, uint64_t ino, long file)
{
	size_t most = MIN(dataset.file_size, CLIENT_IO_MAX);
	uint8_t *bytes = mem_alloc(most);
	struct client_file *f;

	must(client_file_open(c, ino, 0, &f), "open");
	for (size_t at = 0; at < dataset.file_size; at += most) {
		size_t length = MIN(dataset.file_size - at, most), got = 0;
		struct client_data data;

		must(client_read(c, f, at, length, &data), "read");
		for (int i = 0; i < data.count; got += data.parts[i++].iov_len)
			memcpy(bytes + got, data.parts[i].iov_base, data.parts[i].iov_len);
		client_read_done(c, &data);
		if (pattern_match(bytes, got, file, at) != length)
			errx(1, "wrong data in %s", file_name(file).text);
	}
	client_file_close(c, f);
	free(bytes);
}

void visit_file(struct client *c, long file, bool read)
{
	uint64_t dir = find_dir(c, file), ino = find_file(c, dir, file);

	if (read)
		check_file(c, ino, file);
	client_forget(c, ino, 1);
	client_forget(c, dir, 1);
}
