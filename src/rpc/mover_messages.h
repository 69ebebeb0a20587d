/*
 * mover_messages.h: what clients and commands ask the mover, which alone talks to buckets.
 * See docs/formats/links.md.
 *
 * Each request is answered, under its op, before the next is read. A reply with an error has the cause as
 * its body. Nothing keeps its asker for much over a second: -EINPROGRESS means to ask again.
 */
#pragma once

#include "base/log.h"
#include "format/attr.h"
#include "format/job.h"
#include "format/link.h"

#define MOVER_PAGE_MAX 7168
#define MOVER_ACCESS_MAX 6144
#define MOVER_READ_MAX (1u << 20)

enum mover_op {
	/* From a client, for itself. */
	MOVER_READ = 1, /* a u32 CRC32C, and bulk bytes: some of the range. -EREMCHG if it is not cold now */
	MOVER_LOAD,	/* empty, once none of the file is cold */
	MOVER_LIST,	/* empty, once the directory is imported or has the name. -ENOENT if it never will */
	/* From a command. The mount sets ino, to what was opened, and the asker. Each reply is one page. */
	MOVER_LINK =
		16,   /* u64 job, or 0. Links name in ino, or ino itself if name is empty, making it if need
			 be. If it is linked to that URL already, replaces the settings and credentials */
	MOVER_LINKS,  /* a run of link_status, from the id `from` on: those above, at or below ino */
	MOVER_START,  /* u64 job */
	MOVER_JOB,    /* a job_status, of job id */
	MOVER_REPORT, /* a run of remarks of job id, leaving out `from` of them; an empty page is the end */
	MOVER_CANCEL, /* empty */
	MOVER_SURVEY, /* A bool that is true at the end, then a run of remarks: what exists only here, at or
			 below ino. id is the caller's name for the survey, which starts if `from` is 0, and
			 `from` counts the pages taken. A page may be empty. With name "/", and for a
			 privileged asker, it is of the whole file system */
	MOVER_HSM     /* an hsm_status, after the action */
};

/* These are Lustre's. */
enum hsm_flag {
	HSM_EXISTS = 0x01,
	HSM_DIRTY = 0x02,
	HSM_RELEASED = 0x04,
	HSM_ARCHIVED = 0x08,
	HSM_NORELEASE = 0x10,
	HSM_NOARCHIVE = 0x20,
	HSM_LOST = 0x40
};

/* ARCHIVE, RESTORE and REMOVE are queued. */
enum hsm_action {
	HSM_LOOK,
	HSM_ARCHIVE,
	HSM_RESTORE,
	HSM_RELEASE,
	HSM_REMOVE,
	HSM_CANCEL,
	HSM_SET,
	HSM_ACTIONS
};

/* Each op uses the fields that wire_mover_request names for it. */
struct mover_request {
	uint8_t op;
	uint64_t ino;
	struct asker asker;
	struct slice name;
	uint64_t edition, offset; /* READ: as in the cold piece */
	uint32_t length;
	uint64_t id, from;
	struct link_settings settings;
	struct slice access; /* LINK: see bucket_access_find */
	struct job_order order;
	uint8_t action;
	uint8_t set, clear;  /* HSM_SET */
	uint32_t archive_id; /* HSM: 0, or what the file's link must be numbered */
};

struct link_status {
	uint32_t id; /* from 1. It is the archive_id of its files */
	struct link_settings settings;
	struct slice path;  /* from the file system's root */
	bool holds_subject; /* the request's ino is in it, or is its directory */
	bool importing;	    /* the first import has directories left */
	uint64_t job;	    /* that one, or 0 */
	/* Of what it has done by itself since the server began. */
	struct tally imported, exported, released;
	uint64_t loaded_bytes;
	uint64_t waiting;		  /* changes that auto-export has yet to look at */
	int64_t imported_at, exported_at; /* when that was last complete, in seconds since 1970; or 0 */
	struct fault trouble;		  /* the latest that still stands, or empty */
};

struct job_status {
	struct job_record record;
	struct tally tally;
	uint64_t remarks;  /* in its report */
	struct slice path; /* of its subject, from the file system's root */
	struct fault why;  /* it failed as a whole; or empty */
};

struct hsm_status {
	uint8_t flags;
	uint32_t archive_id;
	uint8_t action; /* that is queued or running, or HSM_LOOK */
	bool running;
	uint64_t moved;
};

void wire_mover_request(struct wire *w, struct mover_request *r);
void wire_link_status(struct wire *w, struct link_status *s);
void wire_job_status(struct wire *w, struct job_status *s);
void wire_hsm_status(struct wire *w, struct hsm_status *s);
