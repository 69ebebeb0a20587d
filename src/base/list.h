/* list.h: an intrusive circular list. A link that is in no list points at itself. */
#pragma once

#include "base/mem.h"

#include <stdbool.h>

struct list {
	struct list *prev, *next;
};

static inline void list_init(struct list *l)
{
	l->prev = l->next = l;
}

static inline bool list_empty(const struct list *l)
{
	return l->next == l;
}

/* Harmless on a link that is in no list. */
static inline void list_remove(struct list *link)
{
	link->prev->next = link->next;
	link->next->prev = link->prev;
	list_init(link);
}

static inline void list_append(struct list *head, struct list *link)
{
	link->prev = head->prev;
	link->next = head;
	head->prev->next = link;
	head->prev = link;
}

/* Takes link out of whichever list holds it, and makes it the last of head. */
static inline void list_move(struct list *head, struct list *link)
{
	list_remove(link);
	list_append(head, link);
}

/* Removes and returns the first link, or NULL. */
static inline struct list *list_pop(struct list *head)
{
	struct list *first = head->next;

	if (first == head)
		return NULL;
	head->next = first->next;
	first->next->prev = head;
	list_init(first);
	return first;
}

static inline void *list_item(const struct list *head, struct list *link, size_t offset)
{
	return link == head || !link ? NULL : (char *)link - offset;
}

/* Each is NULL where there is no such item. */
#define LIST_FIRST(head, type, member) ((type *)list_item(head, (head)->next, offsetof(type, member)))
#define LIST_LAST(head, type, member) ((type *)list_item(head, (head)->prev, offsetof(type, member)))
#define LIST_POP(head, type, member) ((type *)list_item(head, list_pop(head), offsetof(type, member)))
#define LIST_AFTER(head, item, type, member) \
	((item) ? (type *)list_item(head, (item)->member.next, offsetof(type, member)) : NULL)

/* Declares item. The body may remove or free item, but no other entry. */
#define LIST_EACH(item, head, type, member) \
	for (type *item = LIST_FIRST(head, type, member), /* NOLINT(bugprone-macro-parentheses) */ \
		     *item##_after = LIST_AFTER(head, item, type, member); \
	     item; (item) = item##_after, item##_after = LIST_AFTER(head, item, type, member))
