#include "client/bare.h"

static void ignore(void *context)
{
	(void)context;
}

static void ignore_name(void *context, uint64_t dir, struct slice name)
{
	(void)context, (void)dir, (void)name;
}

static int ignore_attr(void *context, uint64_t ino)
{
	(void)context, (void)ino;
	return 0;
}

static void ignore_pages(void *context, uint64_t ino, uint64_t offset, uint64_t length)
{
	(void)context, (void)ino, (void)offset, (void)length;
}

struct client_front client_bare_front(void *context, enum interruption (*interrupted)(void *context))
{
	return (struct client_front){.context = context,
				     .forget_name = ignore_name,
				     .forget_attr = ignore_attr,
				     .forget_pages = ignore_pages,
				     .drain = ignore,
				     .blocking = ignore,
				     .interrupted = interrupted};
}
