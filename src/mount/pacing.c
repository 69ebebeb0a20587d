/*
 * One system call is often several requests, and the kernel holds a directory's lock through the last of
 * them. A caller that slept there would hold up everyone else in that directory. But a kernel that lacks the
 * directory's attributes asks for them as it walks through it, before it takes the lock. So a job that is
 * short of operations gets them with no timeout, and a thread that has just made a change pays there for its
 * next.
 */
#include "mount/pacing.h"

#include "client/files.h"
#include "client/pace.h"
#include "mount/background.h"
#include "mount/callers.h"
#include "mount/loop.h"
#include "mount/meter.h"
#include "mount/serving.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>

#define THREADS_KEPT 4096

_Static_assert(ACTIVITY_JOB_SIZE <= LIMIT_JOB_SIZE, "any job can be limited");

/* Where a thread has got to. The later ones have paid for the open or the change that may follow. */
enum stage { BETWEEN_CALLS, HAS_CHANGED, WALKING, PAID_AHEAD, LOOKED_UP, STATTED };

struct paced_request {
	struct paced_call call;
	uint32_t pid;
	bool background, slept;
	enum stage next;
};

/* A thread's number, and its stage. One that is pushed out pays a little more. */
static _Atomic uint64_t stages[THREADS_KEPT];

static enum stage stage_of(uint32_t pid)
{
	uint64_t kept = stages[pid % THREADS_KEPT];

	return kept >> 8 == pid ? (enum stage)(kept & 0xff) : BETWEEN_CALLS;
}

static struct client_file *file_with(uint64_t handle)
{
	return file_of(&(struct fuse_file_info){.fh = handle});
}

static void price_getattr(struct paced_request *r, const struct fuse_getattr_in *args, enum stage stage)
{
	/* Only a read or a seek names its file. */
	if (args->getattr_flags & FUSE_GETATTR_FH)
		return;
	r->call.cost[LIMIT_OPS] = stage != LOOKED_UP;
	r->call.free_for_directory = stage != HAS_CHANGED;
	r->call.holds = stage >= WALKING && stage <= LOOKED_UP ? PACE_INODE : PACE_NOTHING;
	r->next = STATTED;
}

static void price_read(struct paced_request *r, const struct fuse_read_in *args)
{
	/* Whatever goes round the page cache names a lock owner. */
	bool cached = !(args->read_flags & FUSE_READ_LOCKOWNER);

	r->call.cost[LIMIT_BYTES] = args->size;
	r->call.reads = r->background = true;
	r->call.offset = args->offset;
	r->call.holds = cached ? PACE_PAGES : PACE_NOTHING;
	r->call.file = file_with(args->fh);
}

static void price_write(struct paced_request *r, const struct fuse_write_in *args)
{
	r->call.cost[LIMIT_BYTES] = args->size;
	r->background = true;
	r->call.file = args->write_flags & FUSE_WRITE_CACHE ? NULL : file_with(args->fh);
	/* A mapping's pages are written back for a process that is ending, or for a recall. */
	r->call.holds = args->write_flags & FUSE_WRITE_CACHE	   ? PACE_TOO_MUCH
			: args->write_flags & FUSE_WRITE_LOCKOWNER ? PACE_NOTHING
								   : PACE_PAGES;
}

/* False if it is free, and never waits. */
static bool price(struct paced_request *r, const struct fuse_in_header *in, size_t size)
{
	enum stage stage = stage_of(in->pid);
	const void *args = in + 1;

	size -= sizeof(*in);
	switch (in->opcode) {
	case FUSE_READ:
		if (size >= sizeof(struct fuse_read_in))
			price_read(r, args);
		return true;
	case FUSE_WRITE:
		if (size >= sizeof(struct fuse_write_in))
			price_write(r, args);
		return true;
	case FUSE_GETATTR:
		if (size >= sizeof(struct fuse_getattr_in))
			price_getattr(r, args, stage);
		return true;
	case FUSE_OPEN:
	case FUSE_OPENDIR:
		r->call.cost[LIMIT_OPS] = stage < PAID_AHEAD;
		/* A command must be able to lift the limit. */
		return size >= sizeof(struct fuse_open_in) &&
		       !(((const struct fuse_open_in *)args)->flags & O_ASYNC);
	case FUSE_READLINK:
		r->call.cost[LIMIT_OPS] = stage < PAID_AHEAD;
		return true;
	case FUSE_LOOKUP:
		r->call.cost[LIMIT_OPS] = stage != PAID_AHEAD;
		r->next = LOOKED_UP;
		break;
	case FUSE_READDIR:
	case FUSE_READDIRPLUS:
		r->call.cost[LIMIT_OPS] = 1;
		break;
	case FUSE_CREATE:
	case FUSE_MKNOD:
	case FUSE_MKDIR:
	case FUSE_SYMLINK:
	case FUSE_LINK:
	case FUSE_UNLINK:
	case FUSE_RMDIR:
	case FUSE_RENAME:
	case FUSE_RENAME2:
		r->next = HAS_CHANGED;
		/* fall through */
	case FUSE_SETATTR:
	case FUSE_SETXATTR:
	case FUSE_REMOVEXATTR:
	case FUSE_FALLOCATE:
	case FUSE_COPY_FILE_RANGE:
		r->call.cost[LIMIT_OPS] = stage < PAID_AHEAD;
		break;
	default:
		return false;
	}
	r->call.holds = PACE_INODE;
	return true;
}

static void note_stage(const struct paced_request *r, const struct fuse_in_header *in)
{
	enum stage stage = stage_of(r->pid), next = r->next;

	/* Whoever makes a file mostly writes it before it makes the next. */
	if (next == BETWEEN_CALLS && stage == HAS_CHANGED && !r->call.cost[LIMIT_OPS])
		return;
	if (in->opcode == FUSE_GETATTR && r->call.on_directory)
		next = stage == HAS_CHANGED ? PAID_AHEAD : MAX(stage, WALKING);
	stages[r->pid % THREADS_KEPT] = (uint64_t)r->pid << 8 | next;
}

static void sleeping(struct paced_call *call)
{
	struct paced_request *r = CONTAINER_OF(call, struct paced_request, call);

	r->slept = true;
	meter_note_wait();
	loop_step_aside();
	if (r->background)
		background_hold();
}

/* The kernel's read-ahead outlives the thread that caused it. */
static bool unwanted(struct paced_call *call)
{
	pid_t thread = (pid_t)CONTAINER_OF(call, struct paced_request, call)->pid;

	return thread && (kernel_caller_ending(thread) || (kill(thread, 0) < 0 && errno == ESRCH));
}

static _Thread_local bool bytes_capped, short_of_ops;

bool pacing_wants_walks(const struct client *c)
{
	return client_is_paced(c) && short_of_ops;
}

bool pacing_caps_bytes(const struct client *c)
{
	return client_is_paced(c) && bytes_capped;
}

bool pacing_await(struct client *c, const struct fuse_in_header *in, size_t size)
{
	struct paced_request r = {.call = {.ino = in->nodeid == FUSE_ROOT_ID ? client_root(c) : in->nodeid,
					   .uid = in->uid,
					   .sleeping = sleeping,
					   .unwanted = unwanted},
				  .pid = in->pid};
	char job[ACTIVITY_JOB_SIZE];

	bytes_capped = short_of_ops = false;
	if (in->opcode == FUSE_FLUSH && size >= sizeof(*in) + sizeof(struct fuse_flush_in))
		client_pace_closed(c, file_with(((const struct fuse_flush_in *)(in + 1))->fh));
	if (!price(&r, in, size))
		return true;
	callers_job(in->pid, in->uid, client_is_paced_by_job(c), job);
	r.call.job = limit_job_key(job);
	r.call.nameless = !job[0];
	client_pace(c, &r.call);
	if (r.slept && r.background)
		background_let_go();
	note_stage(&r, in);
	bytes_capped = r.call.bytes_capped;
	short_of_ops = r.call.short_of_ops;
	return !r.call.dropped;
}
