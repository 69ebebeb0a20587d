/* fields.h: names with values: headers, a query, or an object's metadata. Names compare without case. */
#pragma once

#include "base/wire.h"

struct field {
	char *name, *value;
};

/* A zeroed one is empty. It owns its strings, and wipes the values that it frees. */
struct fields {
	struct field *items;
	size_t count;
};

/* Replaces any field of that name. */
__attribute__((format(printf, 3, 4))) void fields_set(struct fields *s, const char *name, const char *format,
						      ...);
void fields_set_all(struct fields *s, const struct fields *from);
void fields_unset(struct fields *s, const char *name);
/* NULL if there is none. */
const char *fields_get(const struct fields *s, const char *name);
/* Whether it has this value, in either case. */
bool fields_has(const struct fields *s, const char *name, const char *value);
/* By name, as strcmp does. */
void fields_sort(struct fields *s);
/* Appends "a=1&b=2", escaped. */
void fields_spell(const struct fields *s, struct buf *out);
void fields_free(struct fields *s);
