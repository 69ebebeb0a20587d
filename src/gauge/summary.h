/*
 * summary.h: a run's report, as JSON and as text. docs/bench.md lists the fields.
 *
 * The nodes' parts have passed through the file system, so any field may be missing or of any type.
 */
#pragma once

#include "gauge/dataset.h"

#include <jansson.h>
#include <stdio.h>

#define SUMMARY_NOTE "Training is simulated. This is not an MLPerf result."

/* Adds a measure to a node's part, under a name that summary.c lists. */
void summary_add(json_t *node, const char *name, struct measure m);
/* A new report. Borrows both: an array of the nodes' parts, and an object of profiles. */
json_t *summary_combine(json_t *nodes, json_t *training);
void summary_print(const json_t *report, FILE *out);
