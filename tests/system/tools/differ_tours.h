/*
 * differ_tours.h: long, regular runs of operations, which set a client guessing what will come next.
 *
 * Meanwhile other mounts change what it is likely to have guessed. Each tour has a new directory.
 */
#pragma once

#include "differ_ops.h"

/* From differ.c. */
static uint32_t roll(uint32_t sides);
static unsigned any_mount(void);
static unsigned mount_after(unsigned mount);
static const uint8_t *some_noise(void);
static long perform_in_slot(const char *name, const struct step *step, unsigned mount, int slot);

/* As op_keep_open reads its choice. */
enum keeping { KEEP_TO_READ = 0, KEEP_TO_WRITE = 3, KEEP_DIRECT = 4 };

static long on_range(const char *name, const char *path, unsigned mount, int slot, long offset, long length)
{
	struct step step = {.offset = offset, .length = length, .data = some_noise(), .choice = roll(64)};

	snprintf(step.path, sizeof(step.path), "%s", path);
	return perform_in_slot(name, &step, mount, slot);
}

static void keep(const char *path, unsigned mount, enum keeping how)
{
	struct step step = {.choice = how};

	snprintf(step.path, sizeof(step.path), "%s", path);
	CHECK(perform_in_slot("keep_open", &step, mount, 0) == 0);
}

/* The result lasts until the next call. */
static const char *file_in(const char *dir, unsigned number)
{
	static char path[128];

	snprintf(path, sizeof(path), "%s/f%u", dir, number);
	return path;
}

static void write_large(const char *path, unsigned mount, long size)
{
	for (long at = 0; at < size; at += 2 * MIB)
		CHECK(on_range("write", path, mount, -1, at, 2 * MIB) == 2 * MIB);
}

/* In sequence, or in strides either way, while bytes change a few reads ahead. */
static void tour_stream(const char *dir)
{
	const char *path = file_in(dir, 0);
	const long size = 12 * MIB;

	write_large(path, any_mount(), size);
	for (unsigned pass = 0; pass < 4; pass++) {
		unsigned reader = any_mount();
		bool direct = roll(3), strided = pass % 2;
		long length = 4 * KIB * (strided ? 1 + roll(16) : 32 + roll(64));
		long stride = strided ? length + 4 * KIB * (16 + roll(32)) : length;
		long step = strided && roll(2) ? -stride : stride;
		const char *how = !direct && roll(2) ? "map_load" : "read";

		keep(path, reader, direct ? KEEP_DIRECT : KEEP_TO_READ);
		for (long at = step < 0 ? size - length : 0; at >= 0 && at < size; at += step) {
			long ahead = at + step * (1 + roll(3)) + roll(length);

			on_range(how, path, reader, 0, at, length);
			if (ahead >= 0 && roll(8) == 0)
				on_range(roll(4) ? "write" : "fallocate", path, any_mount(), -1, ahead,
					 1 + roll(40 * KIB));
		}
	}
}

/* Through small files in the order of their making, or in another, while those still to come change. */
static void tour_tree(const char *dir)
{
	static const char *const changes[] = {"replace", "append", "unlink", "chmod", "truncate"};
	enum { DIRS_BELOW = 4, FILES = 23, ALL = DIRS_BELOW * FILES };
	char below[DIRS_BELOW][64];
	unsigned maker = any_mount();

	for (unsigned i = 0; i < DIRS_BELOW; i++) {
		snprintf(below[i], sizeof(*below), "%s/d%u", dir, i);
		CHECK(on_range("mkdir", below[i], maker, -1, 0, 0) == 0);
	}
	for (unsigned i = 0; i < ALL; i++)
		on_range("replace", file_in(below[i / FILES], i % FILES), maker, -1, 0, 1 + roll(40 * KIB));
	for (unsigned pass = 0, reader = mount_after(maker); pass < 2; pass++, reader = mount_after(reader)) {
		unsigned hop = roll(2) ? 1 : 1 + roll(FILES - 1);

		on_range("readdir", dir, reader, -1, 0, 0);
		for (unsigned i = 0; i < ALL; i++) {
			unsigned later = (i + 1 + roll(roll(2) ? 3 : FILES)) % ALL;

			if (i % FILES == 0)
				on_range("readdir", below[i / FILES], reader, -1, 0, 0);
			on_range("stat", file_in(below[i / FILES], i * hop % FILES), reader, -1, 0, 0);
			on_range("read", file_in(below[i / FILES], i * hop % FILES), reader, -1, 0, MIB);
			if (roll(8) == 0)
				on_range(changes[roll(COUNT_OF(changes))],
					 file_in(below[later / FILES], later * hop % FILES), any_mount(), -1,
					 roll(KIB), 1 + roll(40 * KIB));
		}
	}
}

/* Every mount makes file after file, and some want a name that another has just made or looked for. */
static void tour_crowd(const char *dir)
{
	for (unsigned next = 0, mount = any_mount(); next < 200; mount = mount_after(mount)) {
		for (unsigned run = 1 + roll(6); run > 0; run--)
			on_range(roll(2) ? "create" : "replace", file_in(dir, next++), mount, -1, 0, 100);
		if (roll(3) == 0)
			on_range("stat", file_in(dir, next), mount, -1, 0, 0);
		if (roll(4) == 0)
			on_range(roll(2) ? "create" : "unlink", file_in(dir, next - 1), any_mount(), -1, 0,
				 0);
		if (roll(30) == 0)
			on_range("readdir", dir, any_mount(), -1, 0, 0);
	}
}

/* The mounts take turns at the records of one file, and some stray into those that are leased ahead. */
static void tour_ranks(const char *dir)
{
	const char *path = file_in(dir, 0);
	long record = 1 + roll(48 * KIB);
	unsigned first = any_mount(), mount = first;

	do
		keep(path, mount, KEEP_TO_WRITE);
	while ((mount = mount_after(mount)) != first);
	for (long i = 0; i < 120; i++, mount = mount_after(mount)) {
		on_range("write", path, mount, 0, i * record, record);
		if (roll(20) == 0)
			on_range("write", path, any_mount(), -1, (i + roll(12)) * record, record);
		if (roll(30) == 0)
			on_range(roll(2) ? "read" : "stat", path, any_mount(), -1, 0, LENGTH_MAX);
	}
}

/* The file is defragmented during the tours that follow. */
static void tour_scatter(const char *dir)
{
	const char *path = file_in(dir, 0);
	unsigned mount = any_mount();

	write_large(path, mount, 2 * MIB);
	keep(path, mount, KEEP_TO_WRITE);
	for (unsigned i = 0; i < 300; i++)
		on_range("write", path, mount, 0, roll(2 * MIB), 1 + roll(8 * KIB));
	on_range("fsync", path, mount, 0, 0, 0);
	on_range("close", path, mount, 0, 0, 0);
}

static void (*const tours[])(const char *dir) = {tour_scatter, tour_stream, tour_tree, tour_crowd,
						 tour_ranks};
