/* bucket_job.h: starting, following and reporting the mover's jobs. */
#pragma once

#include "cli/cli.h"
#include "cli/subject.h"

#include <jansson.h>

struct bucket_job {
	struct job_status status; /* its path is not set */
	struct buf path;	  /* of its subject, in the mount */
};

/* Replaces what *out had, which is zeroed at first. The caller frees out->path in any case. */
int bucket_job_fetch(const struct subject *s, uint64_t id, struct bucket_job *out, struct fault *f);
/* The same, once it has ended. Shows its progress. */
int bucket_job_await(const struct subject *s, uint64_t id, struct bucket_job *out, struct fault *f);
/* 0 for a job that has ended as it should. */
int bucket_job_verdict(const struct bucket_job *j, struct fault *f);
/* As job_report and job_print_summary. */
json_t *bucket_job_report(const struct bucket_job *j);
void bucket_job_print_summary(const struct bucket_job *j);
/* As job_show. */
int bucket_job_show(const struct subject *s, uint64_t id, bool wait, bool json);

enum { JOB_OPTION_WAIT = CLI_FIRST_OWN_OPTION, JOB_FIRST_OWN_OPTION };

/* clang-format off */
#define BUCKET_JOB_WORDS \
	{"wait", no_argument, NULL, JOB_OPTION_WAIT}, {"json", no_argument, NULL, CLI_JSON}, \
	{"help", no_argument, NULL, 'h'}, {0}
/* clang-format on */

#define BUCKET_JOB_HELP \
	"  --wait             return once the job has ended, with its report; fail unless it is done\n" \
	"  --json             print the job as JSON\n" \
	"\n" \
	"It is a job, which goes on after a restart; see sheen job. Users may run it on their own files.\n" \
	"\n" \
	"Example:\n"

/* A command that starts one job, on one path. */
struct job_command {
	const char *help;
	const struct option *words; /* ending in BUCKET_JOB_WORDS */
	/* Applies one of its own options, whose value is in optarg. */
	int (*take)(struct job_command *c, int option, struct fault *f);
	struct job_order order;
};

/* Returns an exit status. */
int bucket_job_command(struct job_command *c, int argc, char **argv);
