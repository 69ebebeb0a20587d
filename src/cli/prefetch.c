#include "cli/bucket_job.h"

static const char help[] =
	"Usage: sheen prefetch [--pin] [--wait] [--json] PATH\n"
	"\n"
	"Loads the data of a linked file or tree from the bucket onto the targets, many objects at once.\n"
	"\n"
	"  --pin              and keep it there, until sheen release --force\n" BUCKET_JOB_HELP
	"  sheen prefetch /mnt/sheen/data/train --wait\n";

static const struct option words[] = {{"pin", no_argument, NULL, JOB_FIRST_OWN_OPTION}, BUCKET_JOB_WORDS};

static int take(struct job_command *c, int option, struct fault *f)
{
	(void)option, (void)f;
	c->order.flags |= ORDER_PIN;
	return 0;
}

int cmd_prefetch(int argc, char **argv)
{
	return bucket_job_command(&(struct job_command){help, words, take, {.kind = JOB_PREFETCH}}, argc,
				  argv);
}
