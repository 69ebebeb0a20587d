#include "mount/notifier.h"

#include "base/crew.h"
#include "base/mem.h"

#include <linux/close_range.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#define THREADS_MAX 8192 /* one for each thread that can ask */

struct notifier {
	int device;
	struct crew *writers;
};

struct job {
	int device, count;
	const struct iovec *parts;
	sem_t done;
};

/* The sanitizers, which take a process to have one table, must not see this. */
static void keep_only(unsigned device)
{
	static _Thread_local bool apart;

	if (!apart && syscall(SYS_close_range, device + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0)
		syscall(SYS_close_range, STDERR_FILENO + 1, device - 1, 0);
	apart = true;
}

static void write_notice(void *arg)
{
	struct job *job = arg;

	keep_only((unsigned)job->device);
	syscall(SYS_writev, job->device, job->parts, job->count);
	sem_post(&job->done);
}

struct notifier *notifier_new(int device)
{
	return mem_copy(&(struct notifier){device, crew_new("notice", THREADS_MAX)}, sizeof(struct notifier));
}

void notifier_write(struct notifier *n, const struct iovec *parts, int count)
{
	struct job job = {.device = n->device, .parts = parts, .count = count};

	sem_init(&job.done, 0, 0);
	crew_run(n->writers, write_notice, &job);
	while (sem_wait(&job.done) < 0)
		continue;
	sem_destroy(&job.done);
}

void notifier_free(struct notifier *n)
{
	if (n)
		crew_free(n->writers);
	free(n);
}
