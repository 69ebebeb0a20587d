/* reports.h: a job's remarks, as they are stored and as they are published. */
#pragma once

#include "mover/notes.h"
#include "mover/task.h"

/* Adds a run of them to the *count that are stored. */
int report_store(struct mover *m, uint64_t job, struct slice remarks, uint64_t *count);
/* Appends a page of those after the first `from`. */
int report_page(struct mover *m, uint64_t job, uint64_t from, struct buf *page);
/* The length of as many whole remarks as fit in room, and their number. */
size_t remarks_fitting(struct slice remarks, size_t room, uint64_t *count);
/* Writes the report to the link's logging container. A failure is one more remark. */
void report_publish(struct task *t, struct link *l, const struct job_record *job);
