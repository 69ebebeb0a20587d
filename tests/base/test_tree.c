#include "base/mem.h"
#include "base/tree.h"
#include "support/dice.h"
#include "support/unit.h"

#include <stdbool.h>

#define KEYS 300

struct item {
	struct tree_node node;
	int key;
};

static int compare(const void *key, const struct tree_node *node)
{
	return *(const int *)key - CONTAINER_OF(node, struct item, node)->key;
}

static int checked_height(const struct tree_node *node, const struct tree_node *parent)
{
	if (!node)
		return 0;
	int left = checked_height(node->child[0], node), right = checked_height(node->child[1], node);
	assert_ptr_equal(node->parent, parent);
	assert_true(abs(left - right) <= 1);
	assert_int_equal(node->height, 1 + MAX(left, right));
	return node->height;
}

static void check_against(const struct tree *t, struct tree_node *model[KEYS])
{
	struct tree_node *next = tree_first(t);
	size_t count = 0;

	checked_height(t->root, NULL);
	for (int key = 0; key < KEYS; key++) {
		assert_ptr_equal(tree_find(t, &key, compare), model[key]);
		assert_ptr_equal(tree_seek(t, &key, compare), next);
		if (model[key]) {
			assert_ptr_equal(next, model[key]);
			next = tree_next(next);
			count++;
		}
	}
	assert_null(next);
	assert_int_equal(t->count, count);
}

static void stays_ordered_and_balanced(void **state)
{
	static struct item items[2][KEYS];
	struct tree_node *model[KEYS] = {0};
	struct dice dice = dice_new();
	struct tree t = {0};

	(void)state;
	for (int round = 0; round < 8000; round++) {
		int key = (int)dice_roll(&dice, KEYS);
		struct item *spare = &items[model[key] == &items[0][key].node][key];
		bool growing = round / 2000 % 2 == 0;

		spare->key = key;
		if (dice_roll(&dice, 10) < (growing ? 8 : 1)) {
			assert_ptr_equal(tree_add(&t, &spare->node, &key, compare), model[key]);
			if (model[key])
				tree_replace(&t, model[key], &spare->node);
			model[key] = &spare->node;
		} else if (model[key]) {
			tree_remove(&t, model[key]);
			model[key] = NULL;
		}
		check_against(&t, model);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(stays_ordered_and_balanced)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
