/* xml.h: the stores' XML, read as paths and their text. */
#pragma once

#include "bucket/fields.h"

struct xml_element {
	const char *path; /* "Root/Child/Leaf" */
	char *text;	  /* what follows its last child; the visitor may change it */
	size_t len;
	bool encoded; /* it has Encoded="true" */
};

/* Called as each element ends. */
typedef void xml_visitor(void *context, const struct xml_element *e);

/* -EBADMSG unless the document is whole and well formed, though some of it may have been visited. */
int xml_walk(struct slice document, xml_visitor *visit, void *context);
/* For a small document: sets a field for each of its first elements, named by its path. */
int xml_flatten(struct slice document, struct fields *out);
