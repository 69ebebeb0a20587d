/*
 * work_messages.h: what a runner of jobs asks the metadata server. See docs/formats/jobs.md.
 *
 * It needs the admin key and no session. Each MDS_WORK is answered, under that op, before the next is read.
 */
#pragma once

#include "format/records.h"
#include "format/span.h"

#define WORK_PAGE_SEGMENTS 1024

enum work_op {
	WORK_POLL = 1, /* also ends any claim */
	WORK_START,    /* gives the job that is already doing the same, if there is one */
	WORK_SAVE,     /* -ECANCELED unless the job is running */
	WORK_SEGMENTS, /* a page of them, from segment on, without the sealed ones that no file uses */
	WORK_SPANS,    /* a segment's record, and the blocks that files use; none, unless a file below `below`
			  does */
	WORK_CLAIM,    /* notes, durably, that the targets in `after` are about to be written to */
	WORK_SETTLE,   /* replaces the copies. -ESTALE if they are not `before`, or the claim has ended */
	WORK_BLAME, /* counts the files that use these spans now, and lists under the job those below `below`
		     */
	WORK_ROOM   /* only CLAIM's check of the bytes, which the first MDT alone can make in full */
};

/* What a pass over all segments found. */
struct census {
	bool taken;
	uint64_t makeshifts, map_version; /* as they were when it began */
	uint64_t segments;
	uint64_t wanting;     /* that can be read, but lack a copy, or have two too close together */
	uint64_t unreachable; /* whose every copy is on a target that is away */
	uint64_t lost;	      /* whose every copy was on a target that has been removed */
};

/* A target, as the metadata server's polls find it. */
struct target_watch {
	struct target_usage usage;
	int64_t away_for;
};

struct work_request {
	uint8_t op;
	struct census census; /* POLL */
	uint64_t map_version; /* POLL: of the map that the runner has */
	struct job_record
		job; /* START: its kind, subject and whether unasked. SAVE: its progress. BLAME: its id */
	uint64_t segment, below, ticket;
	uint64_t bytes; /* CLAIM: the room that it will take. -ENOSPC if clients have been promised that */
	struct copies before, after;
	struct buf spans;
};

struct listed_segment {
	uint64_t id;
	struct segment_record record;
};

struct work_reply {
	/* POLL */
	bool has_map;
	struct cluster_map map;
	struct buf watches, jobs; /* arrays: one for each target; the records of the jobs that are running */
	uint64_t next_segment;
	uint64_t makeshifts; /* changes whenever a segment is named or sealed with worse copies than it asks
				for */
	bool placing_used;   /* some segment's is not plain */
	int64_t scrubbed;    /* when the last unasked scrub began, or else the file system */
	/* SEGMENTS */
	struct buf segments; /* an array of listed_segment */
	/* SPANS */
	struct segment_record segment;
	struct buf spans;
	/* START: the job. SEGMENTS: where the next page starts, or 0. CLAIM: the ticket. BLAME: the count. */
	uint64_t number;
};

void wire_census(struct wire *w, struct census *c);
void wire_target_watch(struct wire *w, struct target_watch *t);
/* What these decode must be freed, even if the reader went bad: a request's spans, and a reply as below. */
void wire_work_request(struct wire *w, struct work_request *r);
void wire_work_reply(struct wire *w, enum work_op op, struct work_reply *r);
void work_reply_free(struct work_reply *r);
