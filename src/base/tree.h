/* tree.h: an intrusive balanced search tree. A zeroed tree is empty. Not thread-safe. */
#pragma once

#include <stddef.h>

struct tree_node {
	struct tree_node *child[2], *parent;
	int height;
};

struct tree {
	struct tree_node *root;
	size_t count;
};

/* Negative, zero or positive as key sorts before, with or after node. */
typedef int tree_compare(const void *key, const struct tree_node *node);

/* Returns NULL, or the node that already has this key, in which case nothing was added. */
struct tree_node *tree_add(struct tree *t, struct tree_node *node, const void *key, tree_compare *cmp);
/* Pointers to other nodes stay valid. */
void tree_remove(struct tree *t, struct tree_node *node);
/* Puts heir, which must sort as node does, in node's place. */
void tree_replace(struct tree *t, struct tree_node *node, struct tree_node *heir);
/* The first node that does not sort before key. All four return NULL where there is none. */
struct tree_node *tree_seek(const struct tree *t, const void *key, tree_compare *cmp);
struct tree_node *tree_find(const struct tree *t, const void *key, tree_compare *cmp);
struct tree_node *tree_first(const struct tree *t);
struct tree_node *tree_next(const struct tree_node *node);
