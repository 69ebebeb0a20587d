#include "bucket/libraries.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>

struct libcurl libcurl;
struct libexpat libexpat;

struct library {
	const char *file, *package;
	void *handle;
	struct fault failure;
};

static struct library curl = {.file = "libcurl.so.4", .package = "libcurl4"};
static struct library expat = {.file = "libexpat.so.1", .package = "libexpat1"};

static bool open_library(struct library *l)
{
	l->handle = dlopen(l->file, RTLD_NOW);
	if (!l->handle)
		fault_set(&l->failure, 0, "cannot load a library that buckets need: %s; install %s",
			  dlerror(), l->package);
	return l->handle;
}

static void *find(struct library *l, const char *name)
{
	void *function = dlsym(l->handle, name);

	if (!function)
		fault_set(&l->failure, 0, "%s lacks %s; install a newer %s", l->file, name, l->package);
	return function;
}

static void load_curl(void)
{
	if (!open_library(&curl))
		return;
#define CURL_FIND(name) libcurl.name = (typeof(libcurl.name))find(&curl, "curl_" #name);
	CURL_FUNCTIONS(CURL_FIND)
	if (!curl.failure.text[0] && libcurl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
		fault_set(&curl.failure, 0, "libcurl cannot start; check OpenSSL's configuration");
}

static void load_expat(void)
{
	if (!open_library(&expat))
		return;
#define EXPAT_FIND(name) libexpat.name = (typeof(libexpat.name))find(&expat, "XML_" #name);
	EXPAT_FUNCTIONS(EXPAT_FIND)
}

int libcurl_load(struct fault *f)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load_curl);
	return curl.failure.text[0] ? fault_set(f, -EIO, "%s", curl.failure.text) : 0;
}

int libexpat_load(struct fault *f)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load_expat);
	return expat.failure.text[0] ? fault_set(f, -EIO, "%s", expat.failure.text) : 0;
}
