/* jobs.h: the mover's jobs. One that is cut short is run again from its beginning, and finds less to do. */
#pragma once

#include "mover/notes.h"

/* For the main thread, with the answer to ERRAND_JOBS: begins, saves and ends them. */
void jobs_tend(struct mover *m, struct answer *rows);
/* Once the term's threads have ended. */
void jobs_free(struct mover *m);

/* Stores a new one, which the main thread will begin. */
int jobs_add(struct mover *m, uint64_t subject, const struct job_note *note, uint64_t *id, struct fault *f);
/* Stores the remarks that t has made so far, if it is a job's. */
int jobs_save_remarks(struct task *t);
/* Waits a little, until the import has been through its first directory. */
void jobs_await_top(struct mover *m, uint64_t id, int64_t deadline);

/* These answer commands. */
int jobs_answer_start(struct mover *m, const struct mover_request *r, struct wire *page, struct fault *f);
int jobs_answer_about(struct mover *m, const struct mover_request *r, struct wire *page, struct fault *f);
