/* Any configuration file is refused with a cause, or else every value that it gives can be used. */
#include "bucket/bucket.h"
#include "cli/blobfuse.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct blobfuse config;
	struct buf access = {0};
	struct fault f = {""};
	char path[PATH_MAX];
	int rc = blobfuse_parse((struct slice){data, size}, &config, &f);

	if (rc < 0 && strncmp(f.text, "line ", 5) != 0 && strncmp(f.text, "byte ", 5) != 0)
		abort();
	if (rc == 0) {
		if (blobfuse_number(&config, "file_cache.high-threshold") > 100 ||
		    (fields_get(&config.keys, "libfuse.uid") && blobfuse_number(&config, "libfuse.uid") < 0))
			abort();
		if (blobfuse_path(&config, "file_cache.path", path, &f) > 0 && strlen(path) >= PATH_MAX)
			abort();
		bucket_access_find(&(struct bucket_url){BUCKET_AZURE, "c", ""}, blobfuse_variable, &config,
				   false, &access, &f);
	}
	buf_free(&access);
	blobfuse_free(&config);
	return 0;
}
