/* remarks.h: reading and showing what the mover says of files: reports, surveys and tallies. */
#pragma once

#include "cli/subject.h"

#include <jansson.h>

/* Returns whether to go on. r lasts for the call. */
typedef bool remark_taker(void *context, const struct remark *r);

/* Goes through a job's report. */
int remarks_of_job(const struct subject *s, uint64_t id, remark_taker *take, void *context, struct fault *f);
/* Goes through what no bucket has, at or below s or else in the whole file system. Shows that it is at work.
 */
int remarks_of_survey(const struct subject *s, bool whole, remark_taker *take, void *context,
		      struct fault *f);

/* base is the path of the subject. Prints "PATH: REASON", and ends the line. */
void remark_print(struct slice base, const struct remark *r);
/* Both return a new reference. */
json_t *remark_report(struct slice base, const struct remark *r);
json_t *tally_report(const struct tally *t);
/* Such as "12 files, 1.5G, 1 conflict". */
void tally_print(const struct tally *t);
