#include "base/mem.h"
#include "cli/bucket_job.h"

#include <errno.h>
#include <string.h>

enum { PREFIX = JOB_FIRST_OWN_OPTION, CONFLICT, DELETE };

static const char help[] =
	"Usage: sheen import [--prefix P]... [--conflict MODE] [--delete] [--wait] [--json] PATH\n"
	"\n"
	"Brings the names and attributes under PATH up to date with the bucket. It loads no data. What is\n"
	"unchanged here is refreshed; what has changed on both sides is kept, and reported as a conflict.\n"
	"\n"
	"  --prefix P         only the paths, from PATH, that begin with P\n"
	"  --conflict MODE    what to do with a name that differs from its object:\n"
	"                       fail              stop\n"
	"                       skip              keep what is here\n"
	"                       overwrite-dirty   take the object, and lose the change made here\n"
	"                       overwrite-always  the same, and release the data of all the others\n"
	"  --delete           remove unchanged files whose objects have gone\n" BUCKET_JOB_HELP
	"  sheen import /mnt/sheen/data --prefix train/2026- --wait\n";

static const struct option words[] = {{"prefix", required_argument, NULL, PREFIX},
				      {"conflict", required_argument, NULL, CONFLICT},
				      {"delete", no_argument, NULL, DELETE},
				      BUCKET_JOB_WORDS};

struct import {
	struct job_command command;
	struct buf prefixes;
	bool everything; /* one of the prefixes is empty */
};

static int take_conflict(struct job_order *order, struct fault *f)
{
	static const struct {
		const char *word, *in_azure;
	} modes[CONFLICT_MODES] = {
		[CONFLICT_FAIL] = {"fail", "Fail"},
		[CONFLICT_SKIP] = {"skip", "Skip"},
		[CONFLICT_OVERWRITE_DIRTY] = {"overwrite-dirty", "OverwriteIfDirty"},
		[CONFLICT_OVERWRITE_ALWAYS] = {"overwrite-always", "OverwriteAlways"},
	};

	for (order->conflicts = CONFLICT_FAIL; order->conflicts < CONFLICT_MODES; order->conflicts++)
		if (!strcasecmp(optarg, modes[order->conflicts].word) ||
		    !strcasecmp(optarg, modes[order->conflicts].in_azure))
			return 0;
	return fault_set(
		f, -EINVAL,
		"--conflict cannot be '%.100s'; give fail, skip, overwrite-dirty or overwrite-always",
		optarg);
}

static int take_prefix(struct import *i, struct fault *f)
{
	const char *prefix = optarg + strspn(optarg, "/"); /* Azure's begin with one */

	i->everything |= !*prefix;
	buf_append(&i->prefixes, prefix, strlen(prefix) + 1);
	i->command.order.prefixes = i->everything ? (struct slice){0} : buf_slice(&i->prefixes);
	if (i->prefixes.len > ORDER_PREFIXES_MAX)
		return fault_set(f, -EINVAL, "the prefixes take over %d bytes; run several imports",
				 ORDER_PREFIXES_MAX);
	return 0;
}

static int take(struct job_command *c, int option, struct fault *f)
{
	if (option == PREFIX)
		return take_prefix(CONTAINER_OF(c, struct import, command), f);
	if (option == CONFLICT)
		return take_conflict(&c->order, f);
	c->order.flags |= ORDER_DELETE;
	return 0;
}

int cmd_import(int argc, char **argv)
{
	struct import i = {.command = {help, words, take, {.kind = JOB_IMPORT}}};
	int status = bucket_job_command(&i.command, argc, argv);

	buf_free(&i.prefixes);
	return status;
}
