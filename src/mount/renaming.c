#include "mount/renaming.h"

#include "base/file.h"
#include "base/sys.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

#define CALL_TEXT_MAX 256
#define SETTLE_PATIENCE (200 * MILLISECOND)
#define SETTLE_POLL (100 * MICROSECOND)

static bool is_rename(long call)
{
#ifdef SYS_rename
	if (call == SYS_rename)
		return true;
#endif
#ifdef SYS_renameat
	if (call == SYS_renameat)
		return true;
#endif
	return call == SYS_renameat2;
}

bool thread_is_renaming(pid_t thread)
{
	int64_t limit = clock_after(SETTLE_PATIENCE);
	struct buf text = {0};
	bool renaming = false;
	char path[64];

	(void)snprintf(path, sizeof(path), "/proc/%d/syscall", thread);
	while (file_load(AT_FDCWD, path, CALL_TEXT_MAX, &text) == 0 && text.len) {
		/* It says "running" until the thread has gone to sleep on its request. */
		if (text.data[0] != 'r') {
			renaming = is_rename(strtol((const char *)text.data, NULL, 10));
			break;
		}
		if (clock_now() > limit)
			break;
		clock_sleep(SETTLE_POLL);
	}
	buf_free(&text);
	return renaming;
}
