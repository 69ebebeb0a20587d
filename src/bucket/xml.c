#include "bucket/xml.h"

#include "bucket/libraries.h"
#include "bucket/spelling.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

#define DEPTH_MAX 16
#define FLAT_MAX 64

struct walk {
	XML_Parser parser;
	xml_visitor *visit;
	void *context;
	struct buf path, text;
	size_t outer[DEPTH_MAX]; /* the path's length before each open element */
	unsigned depth;
	bool encoded, refused;
};

static void refuse(struct walk *w)
{
	w->refused = true;
	libexpat.StopParser(w->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes)
{
	struct walk *w = context;

	if (w->depth == DEPTH_MAX) {
		refuse(w);
		return;
	}
	w->outer[w->depth] = w->path.len;
	spell_bytes(&w->path, "/", w->depth++ > 0);
	spell_bytes(&w->path, name, strlen(name));
	w->text.len = 0;
	w->encoded = false;
	for (; attributes[0]; attributes += 2)
		w->encoded |= !strcmp(attributes[0], "Encoded") && !strcmp(attributes[1], "true");
}

static void on_text(void *context, const char *text, int len)
{
	buf_append(&((struct walk *)context)->text, text, (size_t)len);
}

static void on_end(void *context, const char *name)
{
	struct walk *w = context;

	(void)name;
	if (w->refused)
		return;
	spell_bytes(&w->text, "", 0);
	w->visit(w->context,
		 &(struct xml_element){spelt(&w->path), (char *)w->text.data, w->text.len, w->encoded});
	w->path.len = w->outer[--w->depth];
	w->path.data[w->path.len] = '\0';
	w->text.len = 0;
	w->encoded = false;
}

/* No store sends one, and its entities could expand without bound. */
static void on_doctype(void *context, const char *name, const char *system, const char *public, int subset)
{
	(void)name, (void)system, (void)public, (void)subset;
	refuse(context);
}

int xml_walk(struct slice document, xml_visitor *visit, void *context)
{
	struct walk w = {.visit = visit, .context = context};

	/* A store that is still working sends spaces. */
	while (document.len > 0 && isspace(*document.data)) {
		document.data++;
		document.len--;
	}
	if (document.len == 0 || document.len > INT_MAX || libexpat_load(NULL) < 0)
		return -EBADMSG;
	w.parser = libexpat.ParserCreate("UTF-8");
	if (!w.parser)
		return -EBADMSG;
	libexpat.SetUserData(w.parser, &w);
	libexpat.SetElementHandler(w.parser, on_start, on_end);
	libexpat.SetCharacterDataHandler(w.parser, on_text);
	libexpat.SetStartDoctypeDeclHandler(w.parser, on_doctype);
	bool whole = libexpat.Parse(w.parser, (const char *)document.data, (int)document.len, XML_TRUE) ==
		     XML_STATUS_OK;
	libexpat.ParserFree(w.parser);
	buf_free(&w.path);
	buf_free(&w.text);
	return whole && !w.refused ? 0 : -EBADMSG;
}

static void keep(void *context, const struct xml_element *e)
{
	struct fields *out = context;

	if (out->count < FLAT_MAX || !strchr(e->path, '/'))
		fields_set(out, e->path, "%s", e->text);
}

int xml_flatten(struct slice document, struct fields *out)
{
	int rc = xml_walk(document, keep, out);

	if (rc < 0)
		fields_free(out);
	return rc;
}
