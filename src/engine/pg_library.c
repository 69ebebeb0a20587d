#include "engine/pg_library.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stddef.h>

#define LIBRARY "libpq.so.5"

struct pg_library pq;
static struct fault failure;

static void *find(void *library, const char *name)
{
	void *function = dlsym(library, name);

	if (!function)
		fault_set(&failure, 0, LIBRARY " lacks %s; install a newer libpq5", name);
	return function;
}

static void load(void)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);

	if (!library) {
		fault_set(&failure, 0, "cannot load PostgreSQL's client library: %s; install libpq5",
			  dlerror());
		return;
	}
#define PG_FIND(name) pq.name = (typeof(pq.name))find(library, "PQ" #name);
	PG_FUNCTIONS(PG_FIND)
}

int pg_library_load(struct fault *f)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load);
	return failure.text[0] ? fault_set(f, -ELIBACC, "%s", failure.text) : 0;
}
