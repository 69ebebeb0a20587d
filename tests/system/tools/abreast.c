/*
 * abreast KIND DIR OTHER: work in DIR, whose mount may crash, beside work in the same directory as OTHER.
 *
 * Prints "durable" if every call in DIR succeeded, and else "nothing". Fails if a call in OTHER does, or
 * if what it sees there at the end is not what the calls in DIR allow.
 */
#include "check.h"

#define FILES 48
#define RECORDS 96
#define RECORD 20000
#define RAGGED_SIZE (256 * 1024)

static bool told = true;

/* No more calls are made in DIR once one has failed. */
#define TRY(call) (told = told && (call) >= 0)

static const char *name_of(char maker, int number)
{
	static char name[16];

	snprintf(name, sizeof(name), "%c%d", maker, number);
	return name;
}

static int create(int dir, char maker, int number)
{
	int fd = openat(dir, name_of(maker, number), O_WRONLY | O_CREAT | O_EXCL, 0644);

	return fd < 0 ? -1 : close(fd);
}

/* Both reserve names. The other then makes each of ours that was lost, or was only reserved. */
static void do_names(int dir, int other)
{
	for (int i = 0; i < FILES; i++) {
		TRY(create(dir, 'a', i));
		CHECK(create(other, 'b', i) == 0);
		usleep(10000); /* a server that has refused a reservation makes none for a while */
	}
	TRY(fsync(dir));
	for (int i = 0; i < FILES; i++) {
		int rc = create(other, 'a', i);

		CHECK(rc == 0 ? !told : errno == EEXIST);
		CHECK(create(other, 'b', i) < 0 && errno == EEXIST);
	}
	CHECK(fsync(other) == 0);
}

static ssize_t put(int fd, int record, char letter)
{
	char bytes[RECORD];

	return pwrite(fd, memset(bytes, letter, RECORD), RECORD, (off_t)record * RECORD);
}

/* How many of its first bytes are this letter. The rest must be a hole. */
static size_t written(int fd, int record, char letter)
{
	char bytes[RECORD] = {0};
	size_t count = 0;

	CHECK(pread(fd, bytes, RECORD, (off_t)record * RECORD) == RECORD);
	while (count < RECORD && bytes[count] == letter)
		count++;
	for (size_t i = count; i < RECORD; i++)
		CHECK(bytes[i] == 0);
	return count;
}

/* Both lease their records ahead. The other then writes those that we had leased and never reached. */
static void do_records(int dir, int other)
{
	int theirs = open_in(other, "records", O_WRONLY), ours = -1;

	TRY(ours = openat(dir, "records", O_WRONLY));
	for (int i = 0; i < RECORDS; i += 2) {
		TRY(put(ours, i, 'a'));
		CHECK(put(theirs, i + 1, 'b') == RECORD);
	}
	TRY(fsync(ours));
	for (int i = RECORDS; i < 2 * RECORDS; i++)
		CHECK(put(theirs, i, 'b') == RECORD);
	CHECK(fsync(theirs) == 0);
	int fd = open_in(other, "records", O_RDONLY);

	for (int i = 0; i < 2 * RECORDS; i++) {
		bool is_ours = i < RECORDS && i % 2 == 0;

		CHECK(written(fd, i, is_ours ? 'a' : 'b') == RECORD || (is_ours && !told));
	}
}

/* Small writes of the bytes that are there already, so that whatever is lost, the file stays the same. */
static void do_ragged(int dir, int other)
{
	static char bytes[RAGGED_SIZE];
	int fd = -1;

	CHECK(pread(open_in(other, "copy", O_RDONLY), bytes, RAGGED_SIZE, 0) == RAGGED_SIZE);
	TRY(fd = openat(dir, "file", O_WRONLY));
	for (off_t at = 100; at < RAGGED_SIZE - 300; at += 6000) {
		TRY(pwrite(fd, bytes + at, 300, at));
		TRY(fsync(fd));
	}
}

int main(int argc, char **argv)
{
	static const struct named_case cases[] = {
		{"names", do_names}, {"records", do_records}, {"ragged", do_ragged}};
	const struct named_case *found = find_case(cases, sizeof(cases) / sizeof(cases[0]), argc, argv);
	int dir = -1;

	TRY(dir = open(argv[2], O_DIRECTORY)); /* a commit that was already due may have brought the crash */
	found->run(dir, open_in(AT_FDCWD, argv[3], O_DIRECTORY));
	puts(told ? "durable" : "nothing");
	return 0;
}
