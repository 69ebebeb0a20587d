#include "base/pipes.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#define KEPT_MAX 12 /* by default, Linux lets a user have 64 of this size */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pipe kept[KEPT_MAX];
static unsigned count;

static bool take_kept(struct pipe *p)
{
	pthread_mutex_lock(&lock);
	bool found = count > 0;

	if (found)
		*p = kept[--count];
	pthread_mutex_unlock(&lock);
	return found;
}

static void close_pipe(struct pipe p)
{
	close(p.out);
	close(p.in);
}

bool pipe_borrow(struct pipe *p)
{
	int ends[2];

	if (take_kept(p))
		return true;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return false;
	*p = (struct pipe){ends[0], ends[1]};
	if (fcntl(p->in, F_SETPIPE_SZ, (int)PIPE_CAPACITY) >= 0)
		return true;
	close_pipe(*p);
	return false;
}

void pipe_return(struct pipe p, bool empty)
{
	pthread_mutex_lock(&lock);
	bool keep = empty && count < KEPT_MAX;

	if (keep)
		kept[count++] = p;
	pthread_mutex_unlock(&lock);
	if (!keep)
		close_pipe(p);
}

void pipes_trim(void)
{
	for (struct pipe p; take_kept(&p);)
		close_pipe(p);
}
