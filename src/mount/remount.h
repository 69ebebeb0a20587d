/*
 * remount.h: asking a mount's supervisor for an upgrade. That goes over a local socket (see
 * rendezvous.h), so it works even when no client process can stay up.
 */
#pragma once

#include "mount/mountinfo.h"

#include "base/log.h"

struct supervisor;

/* Moves the mount to this program, with these options changed. On 0, f holds a warning or is empty. */
int remount_request(const struct mountinfo *m, const char *options, bool sloppy, struct fault *f);

/* The supervisor's side: serves one caller. After an upgrade, goes on in the new program. */
void remount_answer(struct supervisor *s);
