/*
 * meeting.h: nodes keeping in step through a directory on the file system that they measure.
 *
 * A node holds a seat, the directory RANK, for as long as it takes part. At each step it posts the
 * file RANK.STEP and waits for everyone's. Nodes look by listing, since some file systems remember
 * for long that a name was missing. A meeting of one touches no file. Failures go to the job.
 */
#pragma once

#include "gauge/job.h"

#include <jansson.h>

#define MEETING_NODES_MAX 256
#define MEETING_NAME "sheen-bench.meeting"

struct meeting {
	struct job *job;
	unsigned nodes;
	int64_t patience; /* at each step */
	/* The rest starts zeroed. */
	char dir[PATH_MAX - 32];
	bool seated;
	unsigned rank, step;
};

/* Waits for all the nodes, whose terms must be equal. Takes the reference. meeting_leave must follow. */
void meeting_join(struct meeting *m, const char *path, json_t *terms);
/* Returns every node's value in an array, or NULL once the job has failed. Takes the reference. */
json_t *meeting_exchange(struct meeting *m, json_t *value);
/* The least of every node's value. */
double meeting_least(struct meeting *m, double value);
/* Returns job_ok. */
bool meeting_wait(struct meeting *m);
/* If the job has failed, this makes it fail on the other nodes too. */
void meeting_leave(struct meeting *m);
