/* workload.h: mounts, and programs that make random system calls on few names. */
#pragma once

#include "sim/mount.h"

/* Starts a client in this slot, whose programs use up what is left of the slot's actions. */
void workload_mount(unsigned index);
/* Waits until the slot's client is ready for calls. */
struct mount *workload_mounted(unsigned index);
/* Lets the programs start, after a plot. */
void workload_begin(void);
/* Ends the client, as far as it goes, and its programs. */
void workload_kill(unsigned index, bool with_its_machine);
/* Ends the client's process and the calls that it was serving. Another takes over its kernel and its
 * programs. */
void workload_crash(unsigned index);
/* Waits until this many actions have begun in all, or every program has finished. */
void workload_await(unsigned actions);
/* Runs job on the mount's node, and waits for it. */
void workload_run_on(unsigned index, void (*job)(void *mount));
/* Looks at every name and byte to that depth below dir, or removes them. */
void workload_walk(struct mount *m, struct vnode *dir, unsigned depth, bool remove);
/* Jobs: look at every name and byte; remove them all; close the client. */
void workload_read_all(void *mount);
void workload_remove_all(void *mount);
void workload_unmount(void *mount);

#define ACTIONS_PER_MOUNT 100

/* program.c: one thread's actions, for as long as more returns true. A program is never freed. */
struct program *program_new(struct mount *m, bool (*more)(struct mount *m));
void program_run(void *program);
/* After kernel_abort_calls, and before it is run again. */
void program_recover(struct program *p);
