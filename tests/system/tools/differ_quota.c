/*
 * differ_quota SEED STEPS BYTES FILES MOUNT...
 *
 * Does random operations through several mounts, as users whose quotas are nearly full, and requires of each
 * exactly the result that a model gives: to the byte, for a write that is cut short. Run it as root.
 *
 * Each mount has the directories p1 and p2, which are those projects. They, the users 1001 and 1002 and the
 * groups 2001 and 2002 all have the same hard limits. At the end it prints what each should be using.
 */
#include "check.h"

#include <stdint.h>
#include <sys/fsuid.h>

#define MOUNTS_MAX 8
#define NAMES 6
#define SIZE_MAX_OF_FILE (256 * 1024L)
#define LENGTH_MAX (96 * 1024L)

enum { USER, GROUP, PROJECT, KINDS };

struct file {
	bool exists;
	int owner[KINDS]; /* 0 or 1 */
	long size;
	uint8_t bytes[SIZE_MAX_OF_FILE]; /* 0 only in a hole */
};

static const int first_id[KINDS] = {1001, 2001, 1};
static struct file files[2][NAMES];
static unsigned short dice[3];
static int roots[MOUNTS_MAX], root;
static long bytes_max, files_max, step, refusals, short_writes;
static const char *seed;

static long roll(long sides)
{
	return (long)(erand48(dice) * (double)sides);
}

static const char *path_of(const struct file *f)
{
	static char paths[2][48];
	static int turn;
	long n = f - &files[0][0];

	snprintf(paths[turn ^= 1], sizeof(*paths), "p%ld/f%ld", 1 + n / NAMES, n % NAMES);
	return paths[turn];
}

static long stored(const struct file *f, long start, long end)
{
	long count = 0;

	for (long i = start; i < end; i++)
		count += f->bytes[i] != 0;
	return count;
}

static long used(int kind, int owner, bool in_files)
{
	/* A project's directory is root's, and counts against the project alone. */
	long sum = in_files && kind == PROJECT;

	for (const struct file *f = &files[0][0]; f < &files[0][0] + 2 * NAMES; f++)
		if (f->exists && f->owner[kind] == owner)
			sum += in_files ? 1 : stored(f, 0, f->size);
	return sum;
}

static long room_of(int kind, int owner, bool in_files)
{
	long room = (in_files ? files_max : bytes_max) - used(kind, owner, in_files);

	return room > 0 ? room : 0;
}

static long room(const struct file *f, bool in_files)
{
	long least = bytes_max;

	for (int kind = 0; kind < KINDS; kind++)
		if (room_of(kind, f->owner[kind], in_files) < least)
			least = room_of(kind, f->owner[kind], in_files);
	return least;
}

/* Returns whether it succeeded. */
static bool expect(const char *what, const struct file *f, long got, long wanted)
{
	got = got < 0 ? -errno : got;
	refusals += got == -EDQUOT;
	if (got == wanted)
		return got >= 0;
	fprintf(stderr, "step %ld: %s of %s gave %ld, not %ld\nSHEEN_SEED=%s repeats this run\n", step, what,
		path_of(f), got, wanted, seed);
	exit(1);
}

static void become(int user, int group)
{
	setfsgid(group < 0 ? 0 : first_id[GROUP] + group);
	setfsuid(user < 0 ? 0 : first_id[USER] + user);
}

static void create(struct file *f)
{
	f->owner[USER] = (int)roll(2);
	f->owner[GROUP] = (int)roll(2);
	f->owner[PROJECT] = (int)((f - &files[0][0]) / NAMES);
	become(f->owner[USER], f->owner[GROUP]);
	f->exists = expect("create", f, mknodat(root, path_of(f), S_IFREG | 0666, 0),
			   room(f, true) ? 0 : -EDQUOT);
	become(-1, -1);
}

static void cut(struct file *f, long size)
{
	if (size < f->size)
		memset(f->bytes + size, 0, f->size - size);
	f->size = size;
}

static void set_size(struct file *f, long size)
{
	int fd = open_in(root, path_of(f), O_WRONLY);

	CHECK(ftruncate(fd, size) == 0 && close(fd) == 0);
	cut(f, size);
}

static void write_range(struct file *f, long start, long length)
{
	static uint8_t data[LENGTH_MAX];
	bool append = f->size + length <= SIZE_MAX_OF_FILE && roll(3) == 0;
	int fd = open_in(root, path_of(f), append ? O_WRONLY | O_APPEND : roll(2) ? O_WRONLY : O_RDWR);
	long left = room(f, false), fits = 0;

	if (length < 0 || length > LENGTH_MAX)
		abort();
	start = append ? f->size : start;
	for (; fits < length && (f->bytes[start + fits] || left-- > 0); fits++)
		;
	memset(data, 1 + (int)roll(255), length);
	short_writes += fits > 0 && fits < length;
	if (expect("write", f, pwrite(fd, data, length, start), fits ?: -EDQUOT) && start + fits > f->size)
		f->size = start + fits;
	memcpy(f->bytes + start, data, fits);
	CHECK(close(fd) == 0);
}

static void allocate(struct file *f, long start, long length, bool punch)
{
	bool fits = punch || length - stored(f, start, start + length) <= room(f, false);
	int fd = open_in(root, path_of(f), O_WRONLY);
	int rc = fallocate(fd, punch ? FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE : 0, start, length);

	if (expect("fallocate", f, rc, fits ? 0 : -EDQUOT) && !punch && start + length > f->size)
		f->size = start + length;
	if (punch)
		memset(f->bytes + start, 0, length);
	CHECK(close(fd) == 0);
}

static void change_group(struct file *f)
{
	int group = !f->owner[GROUP];
	bool fits = room_of(GROUP, group, true) && stored(f, 0, f->size) <= room_of(GROUP, group, false);

	become(f->owner[USER], group);
	if (expect("chgrp", f, fchownat(root, path_of(f), -1, first_id[GROUP] + group, 0),
		   fits ? 0 : -EDQUOT))
		f->owner[GROUP] = group;
	become(-1, -1);
}

/* Pieces may be cloned while they fit. The rest is written up to the limit, with zeros for its holes. */
static void copy_past_limit(const struct file *from, struct file *to, int in, int out)
{
	static uint8_t seen[SIZE_MAX_OF_FILE];
	long left = room(to, false), at = 0;

	for (;;) {
		long got = copy_file_range(in, NULL, out, NULL, from->size, 0);
		bool cloned =
			got > 0 && got != left && at + got < from->size && stored(from, at, at + got) <= left;

		if (!cloned && !expect("clone", to, got, left ?: -EDQUOT))
			break;
		left -= cloned ? stored(from, at, at + got) : got;
		at += got;
	}
	expect("read of a partial clone", to, pread(out, seen, sizeof(seen), 0), at);
	CHECK(memcmp(seen, from->bytes, at) == 0);
	CHECK(ftruncate(out, 0) == 0); /* the model has no way to show stored zeros */
}

static void copy_whole(const struct file *from, struct file *to)
{
	int in = open_in(root, path_of(from), O_RDONLY), out = open_in(root, path_of(to), O_RDWR | O_TRUNC);

	cut(to, 0);
	if (stored(from, 0, from->size) <= room(to, false)) {
		expect("clone", to, copy_file_range(in, NULL, out, NULL, from->size, 0), from->size);
		to->size = from->size;
		memcpy(to->bytes, from->bytes, to->size);
	} else {
		copy_past_limit(from, to, in, out);
	}
	CHECK(close(in) == 0 && close(out) == 0);
}

static void remove_from_model(struct file *f)
{
	cut(f, 0);
	f->exists = false;
}

static void move(struct file *from, struct file *to, bool same_project)
{
	if (!expect("rename", from, renameat(root, path_of(from), root, path_of(to)),
		    same_project ? 0 : -EXDEV))
		return;
	*to = *from;
	remove_from_model(from);
}

static void compare(const struct file *f)
{
	static uint8_t seen[SIZE_MAX_OF_FILE];
	int fd = open_in(root, path_of(f), O_RDONLY);
	long same = 0;

	expect("read", f, read(fd, seen, sizeof(seen)), f->size);
	while (same < f->size && seen[same] == f->bytes[same])
		same++;
	expect("the count of bytes that agree in a read", f, same, f->size);
	CHECK(close(fd) == 0);
}

static void take_step(void)
{
	long dir = roll(2), other_dir = roll(4) ? dir : !dir, choice = roll(20);
	struct file *f = &files[dir][roll(NAMES)], *other = &files[other_dir][roll(NAMES)];
	long length = 1 + roll(roll(3) ? LENGTH_MAX : 100), start = roll(SIZE_MAX_OF_FILE - length);

	if (!f->exists) {
		create(f);
	} else if (choice < 9) {
		write_range(f, start, length);
	} else if (choice < 12) {
		allocate(f, start, length, choice == 9);
	} else if (choice < 14) {
		change_group(f);
	} else if (choice == 14) {
		set_size(f, start);
	} else if (choice < 17) {
		expect("unlink", f, unlinkat(root, path_of(f), 0), 0);
		remove_from_model(f);
	} else if (choice == 17 && other != f) {
		move(f, other, dir == other_dir);
	} else if (choice == 18 && other != f && other->exists && dir == other_dir) {
		copy_whole(f, other);
	} else {
		compare(f);
	}
}

int main(int argc, char **argv)
{
	if (argc < 6 || argc > 5 + MOUNTS_MAX) {
		fprintf(stderr, "usage: differ_quota SEED STEPS BYTES FILES MOUNT...\n");
		return 2;
	}
	unsigned long number = strtoul(seed = argv[1], NULL, 10);
	long steps = strtol(argv[2], NULL, 10);

	dice[0] = 0x330e, dice[1] = number, dice[2] = number >> 16;
	bytes_max = strtol(argv[3], NULL, 10);
	files_max = strtol(argv[4], NULL, 10);
	umask(0);
	for (int i = 5; i < argc; i++)
		roots[i - 5] = open_in(AT_FDCWD, argv[i], O_DIRECTORY);
	for (root = roots[0]; step < steps; step++) {
		root = roll(3) ? root : roots[roll(argc - 5)];
		take_step();
	}
	for (const struct file *f = &files[0][0]; f < &files[0][0] + 2 * NAMES; f++)
		if (f->exists)
			compare(f);
	fprintf(stderr, "%ld refusals, and %ld writes cut short\n", refusals, short_writes);
	CHECK(refusals > steps / 100 && short_writes > 0);
	for (int kind = 0; kind < KINDS; kind++)
		for (int owner = 0; owner < 2; owner++)
			printf("-%c %d %ld %ld\n", "ugp"[kind], first_id[kind] + owner,
			       used(kind, owner, false), used(kind, owner, true));
	return 0;
}
