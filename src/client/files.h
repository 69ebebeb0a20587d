/*
 * files.h: the client's calls on files and directories. Thread-safe.
 *
 * An inode number may be used while the caller has a reference to it: the root's always, and one
 * more from each call that fills a client_entry for a name, until client_forget.
 */
#pragma once

#include "client/client.h"
#include "format/key_terms.h"
#include "format/lockset.h"

#define CLIENT_IO_MAX (1u << 20)

enum interruption { NOT_INTERRUPTED, CALLER_SIGNALLED, CALLER_DYING };

/* A cache above the client, such as the kernel's. All are called without the client's lock, except
 * blocking, interrupted and waited, which must not call the client. */
struct client_front {
	void *context;
	/* May block for as long as a call in that directory does. */
	void (*forget_name)(void *context, uint64_t dir, struct slice name);
	/* Never blocks. -ENOENT if the inode has not arrived there yet. */
	int (*forget_attr)(void *context, uint64_t ino);
	/* May block for as long as a read or write of that file does. A length of 0 means to the end. */
	void (*forget_pages)(void *context, uint64_t ino, uint64_t offset, uint64_t length);
	/* For client_fill: these are the whole file. Blocks only if it is being read or written. */
	void (*give_pages)(void *context, uint64_t ino, const struct iovec *parts, int count);
	/* Returns once every file that programs have closed has been closed here. */
	void (*drain)(void *context);
	/* The calling thread is about to wait. */
	void (*blocking)(void *context);
	/* What has happened to the program that the calling thread is working for. */
	enum interruption (*interrupted)(void *context);
	/* How long that program has been kept waiting; 0 if there is none. Only for a client with a timeout.
	 */
	int64_t (*waited)(void *context);
	/* For client_tell_size: makes the file at least this long. May block as forget_pages does. */
	void (*lengthen)(void *context, uint64_t ino, uint64_t size);
	/* Asks it to forget those inodes that no program uses. false if it never can. May be NULL. */
	bool (*prune)(void *context, const uint64_t *inos, size_t count);
	/* Whether that program manages mounts, as umount does. May be NULL, if none needs to. */
	bool (*managing)(void *context);
	/* Whether that program is in a rename. May wait a little. May be NULL: see whereabouts.h. */
	bool (*renaming)(void *context);
};

/* Borrows front until it is replaced. Waits for calls to the old one. Without one, timeouts are 0. */
void client_set_front(struct client *c, const struct client_front *front);
uint64_t client_root(const struct client *c);
/* Whom the front must take its callers for. It may change at any time. Never waits for a server. */
struct squash client_squash(struct client *c);

struct client_entry {
	struct attr attr;		    /* ino is 0 for a missing name */
	int64_t name_timeout, attr_timeout; /* how long the front may cache each */
};

int client_lookup(struct client *c, uint64_t dir, struct slice name, struct client_entry *out);
/* As client_lookup, but only for a name that exists and is cached; otherwise false. */
bool client_lookup_cached(struct client *c, uint64_t dir, struct slice name, struct client_entry *out);
void client_forget(struct client *c, uint64_t ino, uint64_t references);
int client_getattr(struct client *c, uint64_t ino, struct client_entry *out);
/* What the front was last told, or later. Waits only for an inode that has left the cache. */
int client_peek_attr(struct client *c, uint64_t ino, struct attr *out);
int client_readlink(struct client *c, uint64_t ino, char target[SYMLINK_MAX + 1]);

struct client_new {
	uint32_t mode, uid, gid, rdev;
	uint32_t umask;	     /* counts unless the directory has a default ACL */
	struct slice target; /* of a symbolic link */
};

int client_create(struct client *c, uint64_t dir, struct slice name, const struct client_new *what,
		  struct client_entry *out);
int client_link(struct client *c, uint64_t ino, uint64_t dir, struct slice name, struct client_entry *out);
int client_remove(struct client *c, uint64_t dir, struct slice name, bool as_dir);
/* flags are RENAME_NOREPLACE or RENAME_EXCHANGE. No file closed earlier can be lost once it shows. */
int client_rename(struct client *c, uint64_t dir, struct slice name, uint64_t to_dir, struct slice to_name,
		  unsigned flags);
/* Adds no reference. Sets and removes extended attributes too, but does not clone. */
int client_edit(struct client *c, uint64_t ino, const struct attr_edit *edit, struct client_entry *out);

/* Appends to the caller's buffer: a value, or else gives -ENODATA; the whole set, as in format/xattr.h. */
int client_get_xattr(struct client *c, uint64_t ino, struct slice name, struct buf *value);
int client_read_xattrs(struct client *c, uint64_t ino, struct buf *out);
/* The same set, for its names: the values are as they are stored, which may be encrypted. */
int client_list_xattrs(struct client *c, uint64_t ino, struct buf *out);

enum client_open_flag {
	OPEN_WRITE = 1,
	OPEN_UNCACHED = 2, /* the front keeps no pages for this handle */
	OPEN_SYNC = 4,	   /* a clone into it is durable on return; the front syncs writes itself */
	OPEN_ASIDE = 8	   /* by a command, which is no use of the file */
};

struct client_file;

/* Opens a file or directory. -ESTALE if it no longer exists. The front may keep its pages. */
int client_file_open(struct client *c, uint64_t ino, unsigned flags, struct client_file **out);
/* Before a read-only open returns: gives the front the file's pages, if that costs no wait. */
void client_fill(struct client *c, struct client_file *f);
/* 0, or the error that f has had since its writes or locks were lost. */
int client_file_error(struct client *c, const struct client_file *f);
/* Whether client_file_flush can have anything to do, as far as is known at the open. */
bool client_file_needs_flush(struct client *c, const struct client_file *f);
/* A program has closed a descriptor: drops owner's range locks, starts write-back, and reports
 * writes that were lost. */
int client_file_flush(struct client *c, struct client_file *f, uint64_t owner);
/* Drops the locks taken through f, and frees it. */
void client_file_close(struct client *c, struct client_file *f);
/* Has the front lengthen the file to size, unless it is known to have that already. */
void client_tell_size(struct client *c, struct client_file *f, uint64_t size);
/* On a directory, covers this client's changes there, and the data of the closed files in it. */
int client_fsync(struct client *c, struct client_file *f);

/* The bytes of one read, borrowed from the client's buffers. */
struct client_data {
	struct iovec *parts;
	int count;
	struct reading *reading;
};

/* Up to CLIENT_IO_MAX bytes; short only at the end of the file. Unless it fails, call client_read_done. */
ssize_t client_read(struct client *c, struct client_file *f, uint64_t offset, size_t length,
		    struct client_data *out);
void client_read_done(struct client *c, struct client_data *data);

enum client_write_flag {
	WRITE_APPEND = 1,      /* at the true end, whatever the offset */
	WRITE_DROP_SETID = 2,  /* the writer is unprivileged */
	WRITE_FROM_MAPPING = 4 /* a whole page, which must not lengthen the file */
};

/* Up to CLIENT_IO_MAX bytes. Every client sees them once this returns. */
ssize_t client_write(struct client *c, struct client_file *f, uint64_t offset, struct slice data,
		     unsigned flags);

enum client_allocate_flag { ALLOCATE_KEEP_SIZE = 1, ALLOCATE_ZERO = 2, ALLOCATE_DROP_SETID = 4 };

/* Lengthens the file to cover the range, and can make that a hole. Reserves no space. This and
 * client_clone leave it to the front to write back and drop its pages in the ranges. */
int client_allocate(struct client *c, struct client_file *f, uint64_t offset, uint64_t length,
		    unsigned flags);
/* Copies a range without moving its bytes, and returns how much of it; 0 at the end of the source.
 * -EOPNOTSUPP if the caller should read and write them instead. */
int64_t client_clone(struct client *c, struct client_file *from, uint64_t from_offset, struct client_file *to,
		     uint64_t offset, uint64_t length, bool drop_setid);
/* The first hole, or data, at or after offset; or -ENXIO. The end of the file is a hole. */
int64_t client_seek(struct client *c, struct client_file *f, uint64_t offset, bool to_hole);

struct client_dirent {
	struct slice name;
	uint64_t ino;
	uint32_t type;	 /* S_IFMT bits */
	uint64_t cookie; /* where the listing goes on after this entry */
};

/* Calls visit, which may call the client, for each entry from cookie on (0 is the start; "." and ".."
 * come first) until it returns false. One thread at a time per handle. */
int client_list(struct client *c, struct client_file *dir, uint64_t cookie,
		bool (*visit)(void *context, const struct client_dirent *entry), void *context);

/* The caller leaves lock->session alone. -EAGAIN if it is taken and wait is false; -EINTR on a signal. */
int client_lock(struct client *c, struct client_file *f, const struct file_lock *lock, bool wait);
/* Replaces *lock with one that is in its way, or sets its mode to LOCK_MODE_NONE. pid is 0 for
 * another client's. */
int client_test_lock(struct client *c, struct client_file *f, struct file_lock *lock);
