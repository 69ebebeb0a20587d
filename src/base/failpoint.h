/*
 * failpoint.h: named places, before and after each durable step, at which a test can have the process
 * killed. docs/failure-points.md says how. Thread-safe; unarmed, a point costs one branch.
 */
#pragma once

#include "base/log.h"

#include <stdbool.h>
#include <stdint.h>

#define FAILPOINT_VARIABLE "SHEEN_FAILPOINT"
#define FAILPOINT_MDTS 16

enum durable_step {
	STEP_MAKE_DIRECTORY,
	STEP_REPLACE_FILE,
	STEP_CREATE_DATABASE,
	STEP_FORMAT_TARGET,
	STEP_COMMIT,
	STEP_WRITE_JOURNAL,
	STEP_CHECKPOINT,
	STEP_APPLY_CHANGE,
	STEP_APPLY_LOG,
	STEP_NAME_SEGMENT,
	STEP_SEAL_SEGMENT,
	STEP_FENCE_SESSION,
	STEP_REAP_ORPHAN,
	STEP_PRUNE,
	STEP_RECORD_SWEEP,
	STEP_MEND,
	STEP_SAVE_JOB,
	STEP_CLAIM_COPY,
	STEP_SETTLE_COPIES,
	STEP_FORGET_STRAY,
	STEP_GRAFT,
	STEP_MARK,
	STEP_LOAD,
	STEP_RELEASE,
	STEP_PUT_NOTES,
	/* No step from here on is staged. */
	STEP_EDIT_MAP,
	STEP_REWRAP_KEY,
	STEP_COMMIT_JOINT,
	STEP_MEND_FRAME,
	STEP_DISCARD_COPY,
	STEP_CREATE_SEGMENT,
	STEP_WRITE_FRAME,
	STEP_SYNC_SEGMENT,
	STEP_SYNC_FOLDER,
	STEP_FENCE_SEGMENT,
	STEP_PUNCH_SEGMENT,
	STEP_DELETE_SEGMENT,
	STEP_WRITE_OBJECT,
	STEP_DELETE_OBJECT,
	STEP_CLIENT_STORE,
	STEP_CLIENT_SEND_LOG,
	STEP_CLIENT_SEND_CHANGE,
	STEP_CLIENT_HEAR_COMMIT,
	STEP_CLIENT_CACHE_CELLS,
	STEP_CLIENT_CACHE_HEAD,
	DURABLE_STEPS
};

/* Reads the environment. Call it before there are threads. Returns 1 if it was asked for the list of
 * names, and has printed it. */
int failpoints_init(struct fault *f);

extern bool failpoints_armed;
void failpoint_pass(enum durable_step step, bool after);
void failpoint_stage(unsigned mdt, enum durable_step step);

/* Both keep errno. */
static inline void failpoint_before(enum durable_step step)
{
	if (__builtin_expect(failpoints_armed, false))
		failpoint_pass(step, false);
}

static inline void failpoint_after(enum durable_step step)
{
	if (__builtin_expect(failpoints_armed, false))
		failpoint_pass(step, true);
}

/* For a step that this MDT's next group commit makes durable: the point before it is here, and the point
 * after it follows that commit. */
static inline void failpoint_staged(unsigned mdt, enum durable_step step)
{
	if (__builtin_expect(failpoints_armed, false))
		failpoint_stage(mdt, step);
}

/* An MDT's committer takes its steps as it seals a group, and hands them back once that is durable. */
uint32_t failpoints_take_staged(unsigned mdt);
void failpoints_committed(uint32_t staged);
