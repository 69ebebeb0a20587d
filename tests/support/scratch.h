/* scratch.h: temporary directories for tests. Each call ends the process if it fails. */
#pragma once

/* Creates an empty directory under $TMPDIR or /tmp, and returns its path. */
char *scratch_new(void);
/* Deletes dir and all it holds, short of other mounts, and frees the path. NULL is allowed. */
void scratch_free(char *dir);
/* "dir/name", valid until this thread's eighth call after this one. */
const char *scratch_path(const char *dir, const char *name);

/* A cmocka fixture whose state is the directory's path. */
int scratch_setup(void **state);
int scratch_teardown(void **state);
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)
