/* jobs.h: the records of jobs, and what commands ask about them. src/jobs does the work. */
#pragma once

#include "mds/state.h"

#define JOBS_RUNNING_MAX 64
#define CASUALTIES_MAX 10000

/* Appends every record to an array. */
int jobs_load(struct mdt *m, struct buf *out);
/* Takes wish's kind and subject, and whether it is unasked. -EMFILE if too many are running. */
int jobs_start(struct mdt *m, const struct job_record *wish, uint64_t *id);
/* -ECANCELED unless it is running. */
int jobs_save(struct mdt *m, uint64_t id, const struct job_progress *progress);
/* Lists the file under the job, once. */
int jobs_blame(struct mdt *m, uint64_t id, uint64_t ino, struct casualty_record where);
/* Handles the administration requests from ADMIN_HEALTH on. */
int jobs_admin(struct mdt *m, struct request *r);
