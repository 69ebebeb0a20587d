#include "bucket/fields.h"

#include "base/mem.h"
#include "bucket/spelling.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static struct field *find(const struct fields *s, const char *name)
{
	for (size_t i = 0; i < s->count; i++)
		if (!strcasecmp(s->items[i].name, name))
			return &s->items[i];
	return NULL;
}

static void release(struct field *field)
{
	explicit_bzero(field->value, strlen(field->value));
	free(field->name);
	free(field->value);
}

void fields_set(struct fields *s, const char *name, const char *format, ...)
{
	struct field made = {.name = mem_strdup(name)}, *old = find(s, name);
	va_list args, again;

	va_start(args, format);
	va_copy(again, args);
	size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
	made.value = mem_alloc(size);
	vsnprintf(made.value, size, format, again);
	va_end(again);
	va_end(args);
	if (old) {
		release(old);
		*old = made;
		return;
	}
	s->items = mem_resize(s->items, ROUND_UP(s->count + 1, 16), sizeof(*s->items));
	s->items[s->count++] = made;
}

void fields_set_all(struct fields *s, const struct fields *from)
{
	for (size_t i = 0; i < from->count; i++)
		fields_set(s, from->items[i].name, "%s", from->items[i].value);
}

void fields_unset(struct fields *s, const char *name)
{
	struct field *field = find(s, name);

	if (field) {
		release(field);
		*field = s->items[--s->count];
	}
}

const char *fields_get(const struct fields *s, const char *name)
{
	const struct field *field = find(s, name);

	return field ? field->value : NULL;
}

bool fields_has(const struct fields *s, const char *name, const char *value)
{
	const char *has = fields_get(s, name);

	return has && !strcasecmp(has, value);
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct field *)a)->name, ((const struct field *)b)->name);
}

void fields_sort(struct fields *s)
{
	if (s->count)
		qsort(s->items, s->count, sizeof(*s->items), by_name);
}

void fields_spell(const struct fields *s, struct buf *out)
{
	for (size_t i = 0; i < s->count; i++) {
		spell(out, "%s%s=", i ? "&" : "", s->items[i].name);
		spell_escaped(out, s->items[i].value, false);
	}
}

void fields_free(struct fields *s)
{
	for (size_t i = 0; i < s->count; i++)
		release(&s->items[i]);
	free(s->items);
	*s = (struct fields){0};
}
