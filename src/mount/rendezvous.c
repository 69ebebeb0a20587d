#include "mount/rendezvous.h"

#include "base/file.h"
#include "mount/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define BACKLOG 16
/* The last supervisor to leave removes the directory, perhaps just as another has opened it. */
#define ATTEMPTS 8

enum place { RUNTIME, STATE, PLACES };

static int runtime_place(uid_t user, char *out)
{
	const char *xdg = user == geteuid() ? getenv("XDG_RUNTIME_DIR") : NULL;
	char usual[32];

	snprintf(usual, sizeof(usual), "/run/user/%u", user);
	return path_join(out, user == 0 ? "/run" : xdg && xdg[0] == '/' ? xdg : usual, "sheen");
}

/* Hosts may share a home directory, but not its sockets. */
static int state_place(uid_t user, char *out)
{
	const struct passwd *other = user == geteuid() ? NULL : getpwuid(user);
	char state[PATH_MAX], name[sizeof("run-") + HOST_NAME_MAX] = "run-";
	int rc = -ENOENT;

	if (other)
		rc = path_join(state, other->pw_dir, ".local/state/sheen");
	else if (user == geteuid())
		rc = path_for_user("/", "XDG_STATE_HOME", ".local/state", state);
	gethostname(name + strlen(name), HOST_NAME_MAX + 1);
	return rc < 0 ? rc : path_join(out, state, name);
}

static int find_place(enum place place, uid_t user, char *out)
{
	return place == RUNTIME ? runtime_place(user, out) : user ? state_place(user, out) : -ENOENT;
}

static int own_place(enum place place, const struct charter *c, char *out)
{
	int rc = find_place(place, geteuid(), out);

	return rc == 0 && path_crosses(out, c->device) ? -EDEADLK : rc;
}

static int open_place(const char *path, uid_t user)
{
	int dir = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;

	if (dir < 0)
		return -errno;
	if (fstat(dir, &st) == 0 && st.st_uid == user && !(st.st_mode & (S_IWGRP | S_IWOTH)))
		return dir;
	close(dir);
	return -EACCES;
}

/* A directory's own path may be too long for an address. */
static int open_socket(int dir, const char *name, int type, bool listening)
{
	struct sockaddr_un at = {.sun_family = AF_UNIX};
	const struct sockaddr *address = (struct sockaddr *)&at;
	int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	snprintf(at.sun_path, sizeof(at.sun_path), "/proc/self/fd/%d/%.64s", dir, name);
	if (fd >= 0 && (listening ? bind(fd, address, sizeof(at)) == 0 && listen(fd, BACKLOG) == 0
				  : connect(fd, address, sizeof(at)) == 0))
		return fd;
	int rc = -errno;

	enclosure_close(&fd);
	return rc;
}

static int listen_in(const char *path, const char *name)
{
	int dir = file_make_dirs(AT_FDCWD, path, 0700);

	if (dir < 0 || (dir = open_place(path, geteuid())) < 0)
		return dir;
	flock(dir, LOCK_EX);
	unlinkat(dir, name, 0);
	int rc = fchmod(dir, 0700) < 0 ? -errno : open_socket(dir, name, SOCK_SEQPACKET, true);

	close(dir);
	return rc;
}

int rendezvous_listen(const struct charter *c)
{
	char path[PATH_MAX];
	int rc = -ENODEV;

	for (enum place place = 0; place < PLACES && rc < 0 && c->device[0]; place++) {
		if (own_place(place, c, path) < 0)
			continue;
		rc = -ENOENT;
		for (int i = 0; i < ATTEMPTS && rc == -ENOENT; i++)
			rc = listen_in(path, c->device);
	}
	return rc;
}

int rendezvous_connect(const struct mountinfo *m)
{
	char path[PATH_MAX];
	int failure = -ECONNREFUSED;

	for (enum place place = 0; place < PLACES; place++) {
		int dir = find_place(place, m->owner, path);
		int rc = dir < 0 || (dir = open_place(path, m->owner)) < 0
				 ? dir
				 : open_socket(dir, m->device, SOCK_SEQPACKET, false);

		enclosure_close(&dir);
		if (rc >= 0)
			return rc;
		if (rc != -ENOENT && rc != -ECONNREFUSED)
			failure = rc;
	}
	return failure;
}

/* A socket of another type tells a live listener from a dead one without waking it. */
static void sweep(const char *path)
{
	int dir = open_place(path, geteuid());
	DIR *names = dir < 0 ? NULL : fdopendir(dir);

	if (!names) {
		enclosure_close(&dir);
		return;
	}
	flock(dir, LOCK_EX);
	for (const struct dirent *e; (e = readdir(names));) {
		struct stat st;

		if (fstatat(dir, e->d_name, &st, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISSOCK(st.st_mode))
			continue;
		int probe = open_socket(dir, e->d_name, SOCK_DGRAM, false);

		if (probe == -ECONNREFUSED)
			unlinkat(dir, e->d_name, 0);
		enclosure_close(&probe);
	}
	rmdir(path);
	closedir(names);
}

void rendezvous_leave(const struct charter *c, int *listener)
{
	char path[PATH_MAX];

	enclosure_close(listener);
	for (enum place place = 0; place < PLACES; place++)
		if (own_place(place, c, path) == 0)
			sweep(path);
}
