/*
 * letter.h: what a mount's supervisor, its client processes and sheen mount -o remount say to each other.
 * A letter is one packet on a local socket, and may carry descriptors. See docs/formats/supervisor.md.
 */
#pragma once

#include "base/process.h"
#include "mount/mount.h"

#define LETTER_VERSION 1
#define LETTER_OPTIONS_MAX (3 * PATH_MAX)

/* All that a process must be told to serve or supervise a mount. It holds the key. */
struct charter {
	struct mount_request request; /* of its source, the name is left out */
	struct process_id supervisor;
	uint32_t supervisor_pid;
	uint32_t agreed;	/* the flags with which INIT was answered */
	char device[24];	/* as in struct mountinfo */
	char log[PATH_MAX];	/* empty for standard error */
	char program[PATH_MAX]; /* what the signal to upgrade runs */
};

enum letter_kind {
	LETTER_RESULT = 1, /* answers the letter with its serial; the same in every version */
	/* To a client process. */
	LETTER_PREPARE, /* get ready to serve, and change nothing that another process uses */
	LETTER_SERVE,
	LETTER_DRAIN,	 /* stop serving, store everything, and await one of the next two */
	LETTER_LEAVE,	 /* not answered */
	LETTER_CARRY_ON, /* not answered */
	/* From one, unasked. */
	LETTER_STOPPING, /* the mount has ended */
	LETTER_STOPPED,
	/* To the supervisor. */
	LETTER_REMOUNT,
	LETTER_SUPERVISE /* from itself, before it changed its program */
};

enum succession { SUCCEEDS_NOBODY, SUCCEEDS_THE_DEAD, SUCCEEDS_THE_LIVING };

enum enclosure {
	FD_LEDGER,
	FD_LOCK,
	FD_DEVICE,   /* as mounted: for notices, and to keep the connection */
	FD_REQUESTS, /* a clone of it */
	FD_LOG,
	FD_WAITERS, /* a file of lock requests that have been read and not answered */
	FD_PROGRAM,
	FD_LISTENER,
	FD_CLIENT,
	ENCLOSURES
};

struct letter {
	uint8_t kind;
	uint32_t serial;
	int32_t status;			  /* RESULT, STOPPED: 0 or a negative errno */
	struct fault why;		  /* likewise; with a status of 0, a warning */
	int fds[ENCLOSURES];		  /* 0 for none */
	uint8_t succession;		  /* PREPARE */
	uint32_t client_pid;		  /* SUPERVISE */
	struct charter charter;		  /* PREPARE, SERVE, SUPERVISE; of it, REMOUNT has only program */
	bool sloppy;			  /* REMOUNT */
	char options[LETTER_OPTIONS_MAX]; /* REMOUNT */
};

/* Descriptors travel beside the bytes, so a reader gets -1 for each that should have come. */
void wire_letter(struct wire *w, struct letter *l);

/* Never waits. The caller keeps its descriptors. */
int letter_send(int socket, const struct letter *l);
int letter_send_result(int socket, uint32_t serial, int status, const struct fault *why);
/* The caller owns the descriptors. -EPIPE once the sender has ended, or -ETIMEDOUT. A letter that cannot
 * be read is answered with the reason, and gives -EBADMSG. */
int letter_receive(int socket, int64_t deadline, struct letter *out);
/* Closes and zeroes *fd, unless it is 0. */
void enclosure_close(int *fd);
void letter_close(struct letter *l);
