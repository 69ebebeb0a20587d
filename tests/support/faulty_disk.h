/* faulty_disk.h: the real disk, with failures on demand and a memory of what is not yet durable. */
#pragma once

#include "base/list.h"
#include "base/sys.h"
#include "oss/disk.h"

#include <stdatomic.h>

/* The atomic fields may be changed at any time. An error is a negative errno, or 0 for none. */
struct faulty_disk {
	struct disk disk;
	atomic_int read_error, write_error;
	atomic_int next_file_sync_error, next_directory_sync_error; /* each strikes once */
	atomic_bool refuse_direct_open, refuse_direct_io;
	atomic_bool rot_cached_reads; /* as if the page cache had gone bad */
	atomic_int hold_writes_for;   /* each write waits until this many have begun */
	atomic_bool hold_punches, punch_held;
	_Atomic uint64_t size, available; /* what the file system reports, if size is not 0 */
	atomic_int writes_begun, direct_reads, direct_writes, splices;

	atomic_bool has_folder; /* the first file created is taken to be in a new folder */
	struct lock lock;
	struct list unsynced;
};

void faulty_disk_init(struct faulty_disk *d);
void faulty_disk_destroy(struct faulty_disk *d);
/* Takes back every write, file and folder that no sync has covered. Nothing may be using d. */
void faulty_disk_lose_power(struct faulty_disk *d);
