#include "cli/bucket_job.h"

enum { VERIFY = JOB_FIRST_OWN_OPTION, DELETE, FORCE };

static const char help[] =
	"Usage: sheen export [--verify] [--delete] [--force] [--wait] [--json] PATH\n"
	"\n"
	"Sends the new and changed files under PATH to the bucket, and changes of their attributes. An\n"
	"object that has changed too is left alone, and reported as a conflict.\n"
	"\n"
	"  --verify           read back what is sent, and compare it\n"
	"  --delete           delete the objects of what has been deleted or renamed here\n"
	"  --force            overwrite objects in conflict, and send what has gone from the bucket\n" BUCKET_JOB_HELP
	"  sheen export /mnt/sheen/results --verify --wait\n";

static const struct option words[] = {{"verify", no_argument, NULL, VERIFY},
				      {"delete", no_argument, NULL, DELETE},
				      {"force", no_argument, NULL, FORCE},
				      BUCKET_JOB_WORDS};

static int take(struct job_command *c, int option, struct fault *f)
{
	(void)f;
	c->order.flags |= option == VERIFY ? ORDER_VERIFY : option == DELETE ? ORDER_DELETE : ORDER_FORCE;
	return 0;
}

int cmd_export(int argc, char **argv)
{
	return bucket_job_command(&(struct job_command){help, words, take, {.kind = JOB_EXPORT}}, argc, argv);
}
