#include "cli/relay.h"

#include "cli/cli.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PLACES 256
#define SILENT_WAIT_MS 3000

static socklen_t name_place(uint64_t bucket, unsigned place, struct sockaddr_un *out)
{
	*out = (struct sockaddr_un){.sun_family = AF_UNIX};
	int len = snprintf(out->sun_path + 1, sizeof(out->sun_path) - 1, "sheen-warden-%u-%016" PRIx64 "-%u",
			   geteuid(), bucket, place);

	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)len);
}

static int new_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int relay_listen(uint64_t bucket)
{
	int fd = new_socket();

	for (unsigned place = 0; fd >= 0 && place < PLACES; place++) {
		struct sockaddr_un name;
		socklen_t len = name_place(bucket, place, &name);

		if (bind(fd, (struct sockaddr *)&name, len) == 0 && listen(fd, SOMAXCONN) == 0)
			return fd;
	}
	if (fd >= 0)
		close(fd);
	return -1;
}

int relay_accept(int listener)
{
	return listener < 0 ? -1 : accept4(listener, NULL, NULL, SOCK_CLOEXEC);
}

static void await_hangup(int fd)
{
	struct pollfd hangup = {.fd = fd, .events = POLLIN};
	struct ucred peer;

	/* Anybody can take such a name. */
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0 ||
	    peer.uid != geteuid() || poll(&hangup, 1, SILENT_WAIT_MS) > 0)
		return;
	cli_fail(0, "waiting for process %d, which is exporting what an earlier mount of this bucket wrote",
		 (int)peer.pid);
	while (poll(&hangup, 1, -1) < 0 && errno == EINTR)
		continue;
}

void relay_await(uint64_t bucket)
{
	for (unsigned place = 0; place < PLACES; place++) {
		struct sockaddr_un name;
		socklen_t len = name_place(bucket, place, &name);
		int fd = new_socket();

		if (fd < 0)
			return;
		if (connect(fd, (struct sockaddr *)&name, len) == 0)
			await_hangup(fd);
		close(fd);
	}
}
