/* subreaper COMMAND...: run COMMAND so that daemons started below it become its children. */
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc < 2) {
		fputs("usage: subreaper COMMAND...\n", stderr);
		return 2;
	}
	if (prctl(PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L) == 0)
		execvp(argv[1], argv + 1);
	perror(argv[1]);
	return 127;
}
