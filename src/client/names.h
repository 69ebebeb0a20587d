/* names.h: what is cached of a directory's entries. */
#pragma once

#include "client/state.h"

struct name {
	struct table_link link;
	struct inode *dir;
	struct list in_lru;
	struct tree_node node;
	uint64_t hash;
	struct entry_record entry; /* ino is 0 if the name is missing */
	int64_t front_until;	   /* when the last timeout that the front got ends */
	uint64_t logged;	   /* the position of its last change in the log */
	bool known;		   /* otherwise it is kept only for front_until */
	uint8_t length;
	uint8_t text[];
};

static inline struct slice name_text(const struct name *n)
{
	return (struct slice){n->text, n->length};
}

/* No change to that name is later in the log than this. */
uint64_t name_last_logged(struct client *c, const struct inode *dir, struct slice text);
struct name *name_find(struct client *c, const struct inode *dir, struct slice text);
/* Adds it if need be: as missing where the listing shows that, and otherwise as unknown. */
struct name *name_get(struct client *c, struct inode *dir, struct slice text);
/* Whether the cache can say what the name is. */
bool name_resolve(struct client *c, const struct inode *dir, struct slice text, struct entry_record *out);
struct name *name_set(struct client *c, struct inode *dir, struct slice text, struct entry_record entry);
void name_unset(struct client *c, struct inode *dir, struct slice text);
/* Frees the names that have been unset, once the front has forgotten them. */
void names_expire(struct client *c, int64_t now);
/* To make room. */
void name_evict(struct client *c, struct name *n);
/* From now on, only a name that is kept as missing is known to be so. */
void names_forget_listing(struct client *c, struct inode *dir);
void names_clear(struct client *c, struct inode *dir);

/* In listing order. */
struct name *name_from(const struct inode *dir, uint64_t hash);
struct name *name_next(const struct name *n);
/* Whether the cache shows that dir has no entries. */
bool names_none(const struct inode *dir);
