/* attr.h: an inode's attributes, and the rules for names. */
#pragma once

#include "base/wire.h"

#define INO_ROOT 1
#define INO_SHARD_SHIFT 48 /* the bits above name a shard */
#define NAME_LENGTH_MAX 255
#define SYMLINK_MAX 4095
#define LINKS_MAX 65000

struct stamp {
	int64_t sec;
	uint32_t nsec;
};

struct attr {
	uint64_t ino;
	/* A directory's parent (the root's is itself). For anything else, the directory whose lease
	 * covers it, or 0 from the moment that it has had two names or none. */
	uint64_t parent;
	uint32_t mode, nlink, uid, gid, project, rdev;
	uint64_t size;
	uint64_t stored;       /* bytes that pieces cover */
	uint64_t inline_bytes; /* the part of stored that is inline */
	uint64_t data_version; /* rises when the contents change */
	uint32_t seed;	       /* see layout_place */
	uint32_t flags;
	struct stamp atime, mtime, ctime, btime;
};

enum attr_flag {
	ATTR_LAYOUT_CHOSEN = 1 /* a file's layout was set for it, not inherited */
};

enum attr_field {
	SET_MODE = 1 << 0,
	SET_UID = 1 << 1,
	SET_GID = 1 << 2,
	SET_SIZE = 1 << 3,
	SET_ATIME = 1 << 4,
	SET_MTIME = 1 << 5,
	SET_LAYOUT = 1 << 6,
	SET_ALL = (1 << 7) - 1
};

struct attr_edit {
	uint32_t fields;
	uint32_t mode, uid, gid;
	uint64_t size;
	struct stamp atime, mtime;
	struct slice layout; /* encoded; empty removes a directory's default */
};

struct stamp stamp_now(void);
struct stamp stamp_later(struct stamp a, struct stamp b);

/* Whether it has a known type, and nothing but permission bits beside. */
bool mode_valid(uint32_t mode);
/* 0, -ENAMETOOLONG, or -EINVAL for an empty name, ".", "..", or one with '/' or NUL. */
int name_check(struct slice name);
/* The entry's place in its directory, which is also its listing cookie: from 3 to 2^63 - 2. */
uint64_t name_hash(uint64_t hash_key, struct slice name);

/* By default a file starts on the target that its maker is packing small files onto. This has it
 * start on one of its own instead, as a file with a layout must. */
void attr_spread(struct attr *a);

/* What each change does to attributes. The client and the MDS both use these, and so agree. */
void attr_apply_edit(struct attr *a, const struct attr_edit *edit, struct stamp when);
/* An entry of this mode was added to dir (delta 1) or removed from it (-1). */
void attr_count_entry(struct attr *dir, uint32_t mode, int delta, struct stamp when);
void attr_move(struct attr *a, uint64_t to_dir, struct stamp when);
void attr_drop_link(struct attr *a, struct stamp when);

void wire_stamp(struct wire *w, struct stamp *s);
void wire_name(struct wire *w, struct slice *name);
void wire_attr(struct wire *w, struct attr *a);
void wire_attr_edit(struct wire *w, struct attr_edit *e);
