#include "cli/lfs.h"
#include "cli/mdt_moves.h"
#include "mount/control_call.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
	"Usage: lfs mkdir [-i MDT] [-o MODE] DIR...\n"
	"       lfs setdirstripe -D -i MDT DIR...\n"
	"       lfs setdirstripe -d DIR...\n"
	"\n"
	"Creates each directory on that MDT; lfs setdirstripe is the same command. Files are made on their\n"
	"directory's MDT, and so are subdirectories, but the root's go to every MDT in turn.\n"
	"\n"
	"  -i, --mdt-index MDT  where; -1, the default, is the MDT that has the fewest inodes\n"
	"  -o, --mode MODE      the permissions, in octal, whatever the umask\n"
	"  -D, --default        create nothing, and choose where the new subdirectories of DIR go instead.\n"
	"                       Here -1 is every MDT in turn. For the owner or root\n"
	"  -d, --delete         remove that choice\n"
	"\n"
	"Example:\n"
	"  lfs setdirstripe -D -i -1 /mnt/sheen/home\n";

enum { INHERIT = CLI_FIRST_OWN_OPTION, INHERIT_RR };

static const struct option words[] = {
	{"mdt-index", required_argument, NULL, 'i'},
	{"mdt", required_argument, NULL, 'i'},
	{"index", required_argument, NULL, 'i'},
	{"mdt-count", required_argument, NULL, 'c'},
	{"count", required_argument, NULL, 'c'},
	{"mdt-hash", required_argument, NULL, 'H'},
	{"mode", required_argument, NULL, 'o'},
	{"default", no_argument, NULL, 'D'},
	{"delete", no_argument, NULL, 'd'},
	{"max-inherit", required_argument, NULL, INHERIT},
	{"max-inherit-rr", required_argument, NULL, INHERIT_RR},
	{"help", no_argument, NULL, 'h'},
	{0},
};

struct wish {
	int mdt, mode; /* the mode is -1 unless given */
	bool has_mdt, for_subdirectories, remove;
};

static int take_option(struct wish *w, int option, struct fault *f)
{
	w->for_subdirectories |= option == 'D';
	w->remove |= option == 'd';
	w->has_mdt |= option == 'i';
	if (option == 'i')
		return mdt_parse_index(optarg, &w->mdt, f);
	if (option == 'H' || (option == 'c' && strcmp(optarg, "1") != 0 && strcmp(optarg, "0") != 0))
		return fault_set(
			f, -EINVAL,
			"-%c is not supported, as a directory is on one MDT; spread its subdirectories with -D -i -1",
			option);
	if ((option == INHERIT || option == INHERIT_RR) && strcmp(optarg, "1") != 0)
		return fault_set(
			f, -EINVAL,
			"--max-inherit%s other than 1 is not supported; set the default at each level",
			option == INHERIT ? "" : "-rr");
	if (option != 'o')
		return option == '?' ? -EINVAL : 0;
	size_t digits = strspn(optarg, "01234567");

	if (digits == 0 || digits > 5 || optarg[digits] || (w->mode = (int)strtol(optarg, NULL, 8)) > 07777)
		return fault_set(f, -EINVAL, "invalid mode '%.300s'; give one such as 0755", optarg);
	return 0;
}

static int set_default(const struct wish *w, const char *path, struct fault *f)
{
	int rc = mdt_choose(path, w->mdt, f);

	if (rc < 0)
		return rc;
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return fault_set(f, -errno, "%m");
	rc = control_set_spreading(fd,
				   w->remove	       ? SPREAD_DEFAULT
				   : w->mdt == MDT_ANY ? SPREAD_ALL
						       : (uint8_t)(w->mdt + 1),
				   f);
	close(fd);
	return rc;
}

/* The kernel checks the permissions, so it is made as any other, and then moved. */
static int make_in(const struct wish *w, int parent, const char *name, struct fault *f)
{
	char place[32];

	(void)snprintf(place, sizeof(place), "/proc/self/fd/%d", parent);
	int mdt = mdt_choose(place, w->mdt, f), rc;

	if (mdt < 0)
		return mdt;
	if (mkdirat(parent, name, w->mode < 0 ? 0777 : (mode_t)w->mode) < 0)
		return fault_set(f, -errno, "%m");
	if ((rc = mdt_move(parent, name, (unsigned)mdt, f)) < 0)
		(void)unlinkat(parent, name, AT_REMOVEDIR);
	else if (w->mode > 0777 && fchmodat(parent, name, (mode_t)w->mode, AT_SYMLINK_NOFOLLOW) < 0)
		rc = fault_set(f, -errno, "%m");
	return rc;
}

static int make(const struct wish *w, const char *path, struct fault *f)
{
	char name[PATH_MAX];
	int parent = mdt_open_parent(path, name, f);

	if (parent < 0)
		return parent;
	int rc = make_in(w, parent, name, f);

	close(parent);
	return rc;
}

int lfs_setdirstripe(int argc, char **argv)
{
	struct wish w = {.mdt = MDT_ANY, .mode = -1};
	int option, rc, status = 0;
	struct fault f;

	while ((option = cli_option(argc, argv, ":i:c:H:o:Ddh", words, &f)) != -1) {
		if (option == 'h')
			return cli_help(help);
		if (take_option(&w, option, &f) < 0)
			return cli_fail(LFS_USAGE, "%s", f.text);
	}
	bool creates = !w.for_subdirectories && !w.remove;

	if ((w.remove && w.has_mdt) || (!creates && w.mode >= 0))
		return cli_fail(LFS_USAGE, "-d takes no other option, and -o is only for a new directory");
	if (optind == argc)
		return cli_fail(LFS_USAGE, "give a directory; --help has an example");
	if (w.mode >= 0)
		umask(0);
	for (int i = optind; i < argc; i++)
		if ((rc = (creates ? make : set_default)(&w, argv[i], &f)) < 0)
			status = cli_fail(status ? status : -rc, "%s: %s", argv[i], f.text);
	return status;
}
