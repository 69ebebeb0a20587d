/* An AVL tree: the heights of a node's two subtrees differ by at most one. */
#include "base/tree.h"

#include "base/mem.h"

static int height(const struct tree_node *node)
{
	return node ? node->height : 0;
}

static void measure(struct tree_node *node)
{
	node->height = 1 + MAX(height(node->child[0]), height(node->child[1]));
}

static void attach(struct tree_node *parent, int side, struct tree_node *child)
{
	parent->child[side] = child;
	if (child)
		child->parent = parent;
}

/* Hangs heir, which may be NULL, where node hangs. */
static void supplant(struct tree *t, const struct tree_node *node, struct tree_node *heir)
{
	struct tree_node *parent = node->parent;

	if (parent)
		parent->child[parent->child[1] == node] = heir;
	else
		t->root = heir;
	if (heir)
		heir->parent = parent;
}

/* Lifts the child on this side above node, and returns it. */
static struct tree_node *rotate(struct tree *t, struct tree_node *node, int side)
{
	struct tree_node *top = node->child[side];

	supplant(t, node, top);
	attach(node, side, top->child[!side]);
	attach(top, !side, node);
	measure(node);
	measure(top);
	return top;
}

static void rebalance(struct tree *t, struct tree_node *node)
{
	for (; node; node = node->parent) {
		int before = node->height;
		int lean = height(node->child[1]) - height(node->child[0]);
		int side = lean > 0;
		struct tree_node *tall = node->child[side];

		if (tall && abs(lean) > 1) {
			if (height(tall->child[!side]) > height(tall->child[side]))
				rotate(t, tall, !side);
			node = rotate(t, node, side);
		} else {
			measure(node);
		}
		if (node->height == before)
			return;
	}
}

static struct tree_node *leftmost(struct tree_node *node)
{
	while (node->child[0])
		node = node->child[0];
	return node;
}

struct tree_node *tree_add(struct tree *t, struct tree_node *node, const void *key, tree_compare *cmp)
{
	struct tree_node **at = &t->root, *parent = NULL;

	while (*at) {
		parent = *at;
		int order = cmp(key, parent);
		if (order == 0)
			return parent;
		at = &parent->child[order > 0];
	}
	*node = (struct tree_node){.parent = parent, .height = 1};
	*at = node;
	t->count++;
	rebalance(t, parent);
	return NULL;
}

void tree_remove(struct tree *t, struct tree_node *node)
{
	t->count--;
	if (!node->child[0] || !node->child[1]) {
		supplant(t, node, node->child[!node->child[0]]);
		rebalance(t, node->parent);
		return;
	}
	struct tree_node *heir = leftmost(node->child[1]), *shrunk = heir;
	if (heir->parent != node) {
		shrunk = heir->parent;
		attach(shrunk, 0, heir->child[1]);
		attach(heir, 1, node->child[1]);
	}
	attach(heir, 0, node->child[0]);
	heir->height = node->height;
	supplant(t, node, heir);
	rebalance(t, shrunk);
}

void tree_replace(struct tree *t, struct tree_node *node, struct tree_node *heir)
{
	attach(heir, 0, node->child[0]);
	attach(heir, 1, node->child[1]);
	heir->height = node->height;
	supplant(t, node, heir);
}

struct tree_node *tree_seek(const struct tree *t, const void *key, tree_compare *cmp)
{
	struct tree_node *after = NULL;

	for (struct tree_node *node = t->root; node;) {
		int order = cmp(key, node);

		if (order == 0)
			return node;
		if (order < 0)
			after = node;
		node = node->child[order > 0];
	}
	return after;
}

struct tree_node *tree_find(const struct tree *t, const void *key, tree_compare *cmp)
{
	struct tree_node *node = t->root;
	int order;

	while (node && (order = cmp(key, node)) != 0)
		node = node->child[order > 0];
	return node;
}

struct tree_node *tree_first(const struct tree *t)
{
	return t->root ? leftmost(t->root) : NULL;
}

struct tree_node *tree_next(const struct tree_node *node)
{
	if (node->child[1])
		return leftmost(node->child[1]);
	while (node->parent && node->parent->child[1] == node)
		node = node->parent;
	return node->parent;
}
