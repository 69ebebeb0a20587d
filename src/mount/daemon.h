/* daemon.h: a long-lived process, in the foreground or the background. One per process. */
#pragma once

#include "base/log.h"

#include <stdbool.h>
#include <stdint.h>

/* Runs until the process should end. */
typedef int daemon_main(void *arg, struct fault *f);

/*
 * Forks, so call it before any thread starts. The child calls run in a new session, in "/", with none
 * of the caller's descriptors. Returns 0 once it calls daemon_ready, with the warning in f (empty if
 * none); or else what run returned, after the child has ended.
 */
int daemon_start(daemon_main *run, void *arg, struct fault *f);
/*
 * Makes log, unless that is -1, the standard error, and closes it. In the background, adds what was
 * logged so far, and lets daemon_start return. warning may be NULL.
 */
void daemon_ready(int log, const struct fault *warning);
/* Opens a log for appending, and tells whether that created it. */
int daemon_open_log(const char *path, bool *created, struct fault *f);

/* Raises the limit on open files, and saves the signals that mean "stop" for daemon_wait. */
int daemon_prepare(struct fault *f);
/* Readable from when a signal that means "stop" has come. */
int daemon_stop_fd(void);
/* Returns a signalfd for a list of signals that ends with 0. Call it before any thread starts. */
int daemon_catch(const int *signals, struct fault *f);
/* Joins the readers of a lock file, unless fd is 0, until any descriptor for that is closed. */
void daemon_share_lock(int fd);
/* Waits until fd (if not -1) is readable, or for timeout (or NEVER). True if told to stop. */
bool daemon_wait(int fd, int64_t timeout);
