/* The kernel as the client's front: its caches, and the programs that wait in it. */
#include "base/mem.h"
#include "base/sys.h"
#include "mount/loop.h"
#include "mount/managers.h"
#include "mount/meter.h"
#include "mount/notifier.h"
#include "mount/renaming.h"
#include "mount/serving.h"

#include <errno.h>
#include <linux/fuse.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#define NOTIFY_PRUNE 9 /* since Linux 6.18 */
#define WATCH_AFTER (500 * MILLISECOND)
#define STORE_PARTS_MAX 16
#define TASK_EXITING 4 /* in the flags of /proc/PID/stat */

static _Thread_local int64_t give_up_at = NEVER;

/* A notice can wait for a request, so none starts once the threads that serve those may be gone. */
static bool begin_notice(struct mount_session *s)
{
	s->notifying++;
	return !s->stopping;
}

/* For a notice that may block. tail follows body. */
static void notify(struct mount_session *s, int code, struct iovec body, struct iovec tail)
{
	struct fuse_out_header header = {.len = sizeof(header) + body.iov_len + tail.iov_len, .error = code};
	const struct iovec parts[] = {{&header, sizeof(header)}, body, tail};

	if (begin_notice(s))
		notifier_write(s->notifier, parts, COUNT_OF(parts));
	s->notifying--;
}

static void forget_name(void *context, uint64_t dir, struct slice name)
{
	struct fuse_notify_inval_entry_out entry = {.parent = node_of_ino(context, dir), .namelen = name.len};
	char text[NAME_LENGTH_MAX + 1];

	memcpy(text, name.data, name.len);
	text[name.len] = 0;
	notify(context, FUSE_NOTIFY_INVAL_ENTRY, (struct iovec){&entry, sizeof(entry)},
	       (struct iovec){text, name.len + 1});
}

static int forget_attr(void *context, uint64_t ino)
{
	struct mount_session *s = context;
	int rc = begin_notice(s) ? fuse_lowlevel_notify_inval_inode(s->fuse, node_of_ino(s, ino), -1, 0) : 0;

	s->notifying--;
	return rc;
}

/* Nobody else has the file open, so no page is locked, and this cannot block. */
static void give_pages(void *context, uint64_t ino, const struct iovec *parts, int count)
{
	struct mount_session *s = context;
	struct {
		struct fuse_out_header header;
		struct fuse_notify_store_out store;
	} notice = {{.error = FUSE_NOTIFY_STORE}, {.nodeid = node_of_ino(s, ino)}};
	struct iovec all[1 + STORE_PARTS_MAX] = {{&notice, sizeof(notice)}};

	if (count > STORE_PARTS_MAX)
		return;
	for (int i = 0; i < count; i++) {
		all[1 + i] = parts[i];
		notice.store.size += (uint32_t)parts[i].iov_len;
	}
	notice.header.len = sizeof(notice) + notice.store.size;
	if (begin_notice(s))
		(void)!writev(fuse_session_fd(s->fuse), all, 1 + count);
	s->notifying--;
}

/* Only a store sets the size, and only if it has bytes. The kernel takes the size before it copies them,
 * so one byte that it cannot read changes no page. */
static void lengthen(void *context, uint64_t ino, uint64_t size)
{
	struct fuse_notify_store_out store = {
		.nodeid = node_of_ino(context, ino), .offset = size - 1, .size = 1};

	notify(context, FUSE_NOTIFY_STORE, (struct iovec){&store, sizeof(store)}, (struct iovec){NULL, 1});
}

static void forget_pages(void *context, uint64_t ino, uint64_t offset, uint64_t length)
{
	struct fuse_notify_inval_inode_out range = {node_of_ino(context, ino), (int64_t)offset,
						    (int64_t)length};

	notify(context, FUSE_NOTIFY_INVAL_INODE, (struct iovec){&range, sizeof(range)}, (struct iovec){0});
}

static bool prune(void *context, const uint64_t *inos, size_t count)
{
	struct mount_session *s = context;
	struct {
		struct fuse_out_header header;
		uint32_t count, padding;
		uint64_t spare;
	} head = {{.len = (uint32_t)(sizeof(head) + count * sizeof(*inos)), .error = NOTIFY_PRUNE},
		  .count = (uint32_t)count};
	uint64_t *nodes = mem_resize(NULL, count, sizeof(*nodes));
	struct iovec parts[] = {{&head, sizeof(head)}, {nodes, count * sizeof(*nodes)}};

	for (size_t i = 0; i < count; i++)
		nodes[i] = node_of_ino(s, inos[i]);
	bool unknown = begin_notice(s) && writev(fuse_session_fd(s->fuse), parts, COUNT_OF(parts)) < 0 &&
		       errno == EINVAL;

	s->notifying--;
	free(nodes);
	return !unknown;
}

static void drain(void *context)
{
	loop_drain(((struct mount_session *)context)->loop);
}

static void blocking(void *context)
{
	(void)context;
	(void)served_wait();
	meter_note_wait();
	loop_step_aside();
}

/* Any fatal signal leaves SIGKILL pending in every thread of its process. */
static bool dying(pid_t thread)
{
	char path[64], line[256];
	bool killed = false;

	(void)snprintf(path, sizeof(path), "/proc/%d/status", thread);
	FILE *status = fopen(path, "re");

	if (!status)
		return false;
	while (fgets(line, sizeof(line), status))
		if (strncmp(line, "SigPnd:", 7) == 0 || strncmp(line, "ShdPnd:", 7) == 0)
			killed |= strtoull(line + 7, NULL, 16) >> (SIGKILL - 1) & 1;
	(void)fclose(status);
	return killed;
}

/* It has taken its signal, and is closing its files. */
static bool exiting(pid_t thread)
{
	char path[64], line[512];

	(void)snprintf(path, sizeof(path), "/proc/%d/stat", thread);
	FILE *stat = fopen(path, "re");

	if (!stat)
		return false;
	line[fread(line, 1, sizeof(line) - 1, stat)] = '\0';
	(void)fclose(stat);
	const char *field = strrchr(line, ')');

	for (int i = 0; i < 7 && field; i++)
		field = strchr(field + 1, ' ');
	return field && (strtoul(field, NULL, 10) & TASK_EXITING);
}

bool kernel_caller_ending(pid_t thread)
{
	return dying(thread) || exiting(thread);
}

static int64_t waited(void *context)
{
	(void)context;
	return served_wait();
}

static enum interruption interrupted(void *context)
{
	const struct mount_session *s = context;
	fuse_req_t req = served_request();

	if ((s->stopping && loop_is_worker()) || (give_up_at != NEVER && clock_now() > give_up_at))
		return CALLER_DYING;
	if (req && served_is_watched() && served_wait() > WATCH_AFTER &&
	    kernel_caller_ending(fuse_req_ctx(req)->pid))
		return CALLER_DYING;
	if (!req || !fuse_req_interrupted(req))
		return loop_is_parking() ? CALLER_SIGNALLED : NOT_INTERRUPTED;
	return dying(fuse_req_ctx(req)->pid) ? CALLER_DYING : CALLER_SIGNALLED;
}

static bool managing(void *context)
{
	fuse_req_t req = served_request();

	(void)context;
	return !req || manages_mounts(fuse_req_ctx(req)->pid);
}

static bool renaming(void *context)
{
	fuse_req_t req = served_request();

	(void)context;
	return req && thread_is_renaming(fuse_req_ctx(req)->pid);
}

void kernel_give_up_at(int64_t deadline)
{
	give_up_at = deadline;
}

void kernel_front(struct mount_session *s)
{
	s->front = (struct client_front){.context = s,
					 .forget_name = forget_name,
					 .forget_attr = forget_attr,
					 .forget_pages = forget_pages,
					 .give_pages = give_pages,
					 .drain = drain,
					 .prune = prune,
					 .blocking = blocking,
					 .interrupted = interrupted,
					 .waited = waited,
					 .managing = managing,
					 .renaming = renaming,
					 .lengthen = lengthen};
}
