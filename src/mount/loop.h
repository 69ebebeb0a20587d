/*
 * loop.h: the threads that read requests from the kernel.
 *
 * Waking a thread costs more than most requests do. So one thread takes request after request, and
 * another is woken only when that one is about to wait or to copy much, or is falling behind.
 */
#pragma once

#include <stdbool.h>

struct fuse_session;
struct loop;

/* Writes to the eventfd ended_fd when the kernel ends the connection. Borrows both. */
int loop_new(struct fuse_session *fuse, bool long_setxattr, int ended_fd, struct loop **out);
void loop_run(struct loop *l);
/* Waits for the requests in hand. */
void loop_stop(struct loop *l);
/* After loop_stop, once nobody can call loop_drain. NULL is allowed. */
void loop_free(struct loop *l);

/* The calling thread, if it is one of a loop's, will not be back for a while. */
void loop_step_aside(void);
bool loop_is_worker(void);
/* Whether the kernel asks for setuid and setgid to be cleared by this thread's WRITE, SETATTR or CREATE,
 * or setgid by its SETXATTR. libfuse does not pass that on. */
bool loop_drops_setid(void);
/* Returns once every RELEASE that the kernel has queued has been handled. */
void loop_drain(struct loop *l);
