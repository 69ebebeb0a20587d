#include "mount/fusermount.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROGRAM "fusermount3"

/* The program prints to output, and finds channel, unless that is -1, as descriptor 3. */
static int spawn(const char *const argv[], int output, int channel, pid_t *pid)
{
	const char *const environment[] = {"_FUSE_COMMFD=3", NULL};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	if (channel >= 0)
		posix_spawn_file_actions_adddup2(&actions, channel, 3);

	int rc = posix_spawnp(pid, PROGRAM, &actions, &attributes, (char **)argv, (char **)environment);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -rc;
}

/* The program's exit status tells nothing, so its first line is the cause. */
static int explain(int output, struct fault *f)
{
	char said[512] = "";

	if (file_pread_all(output, said, sizeof(said) - 1, 0) <= 0)
		return fault_set(f, -EIO, PROGRAM " failed, and did not say why");
	said[strcspn(said, "\n")] = '\0';
	return fault_set(f, strstr(said, strerror(EBUSY)) ? -EBUSY : -EPERM, "%s", said);
}

static int run(const char *const argv[], int channel, struct fault *f)
{
	int output = memfd_create(PROGRAM, MFD_CLOEXEC);
	int status = -1;
	pid_t pid = -1;
	int rc = output < 0 ? -errno : spawn(argv, output, channel, &pid);

	if (rc < 0) {
		fault_set(f, rc, "cannot run " PROGRAM ": %s; install the fuse3 package, or run as root",
			  strerror(-rc));
	} else {
		while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
			continue;
		rc = status == 0 ? 0 : explain(output, f);
	}
	if (output >= 0)
		close(output);
	return rc;
}

static int receive_descriptor(int channel, struct fault *f)
{
	union {
		struct cmsghdr aligned;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control;
	char byte;
	struct iovec data = {&byte, 1};
	struct msghdr message = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	const struct cmsghdr *header = NULL;
	int fd;

	if (recvmsg(channel, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) > 0)
		header = CMSG_FIRSTHDR(&message);
	if (!header || header->cmsg_type != SCM_RIGHTS || header->cmsg_len != CMSG_LEN(sizeof(fd)))
		return fault_set(f, -EPROTO,
				 PROGRAM " did not hand over /dev/fuse; reinstall the fuse3 package");
	memcpy(&fd, CMSG_DATA(header), sizeof(fd));
	return fd;
}

int fusermount_check(struct fault *f)
{
	return run((const char *[]){PROGRAM, "-V", NULL}, -1, f);
}

int fusermount_mount(const char *point, const char *options, struct fault *f)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return fault_set(f, -errno, "cannot talk to " PROGRAM ": %s", strerror(errno));

	int rc = run((const char *[]){PROGRAM, "-o", options, "--", point, NULL}, pair[1], f);

	if (rc == 0 && (rc = receive_descriptor(pair[0], f)) < 0)
		fusermount_unmount(point, true, NULL);
	close(pair[0]);
	close(pair[1]);
	return rc;
}

int fusermount_unmount(const char *point, bool lazy, struct fault *f)
{
	return run((const char *[]){PROGRAM, lazy ? "-uz" : "-u", "--", point, NULL}, -1, f);
}
