/*
 * delay: hold each packet for a while, on a kernel that lacks netem.
 *
 *   delay DEVICE MICROSECONDS
 *
 * Hands every packet that is routed to the tun device back to the kernel, that much later. It works
 * below TCP, so windows and acknowledgements meet the delay as they would on a wire.
 */
#include "base/mem.h"
#include "base/sys.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

struct packet {
	struct packet *next;
	int64_t due;
	ssize_t len;
	char bytes[65 * KIB];
};

static struct packet *first, **last = &first, *spare;

/* With offloads on, packets pass whole and without checksums, as they do on loopback. */
static int attach(const char *device)
{
	struct ifreq request = {.ifr_flags = IFF_TUN | IFF_NO_PI | IFF_VNET_HDR};
	int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK);

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", device);
	if (fd < 0 || ioctl(fd, TUNSETIFF, &request) < 0 ||
	    ioctl(fd, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4) < 0)
		err(1, "attach to %s", device);
	return fd;
}

static bool take(int fd, int64_t delay)
{
	if (!spare)
		spare = mem_zalloc(sizeof(*spare));
	struct packet *p = spare;

	if ((p->len = read(fd, p->bytes, sizeof(p->bytes))) < 0) {
		if (errno != EAGAIN)
			err(1, "read");
		return false;
	}
	spare = p->next;
	p->next = NULL;
	p->due = clock_after(delay);
	*last = p;
	last = &p->next;
	return true;
}

static void release_due(int fd)
{
	for (struct packet *p; (p = first) && p->due <= clock_now(); spare = p) {
		if (write(fd, p->bytes, p->len) < 0)
			err(1, "write");
		if (!(first = p->next))
			last = &first;
		p->next = spare;
	}
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: delay DEVICE MICROSECONDS");
	int64_t delay = strtol(argv[2], NULL, 10) * MICROSECOND;
	int fd = attach(argv[1]);

	prctl(PR_SET_TIMERSLACK, 1);
	for (;;) {
		release_due(fd);
		if (take(fd, delay))
			continue;
		int64_t wait = first ? MAX(first->due - clock_now(), 0) : SECOND;

		ppoll(&(struct pollfd){fd, POLLIN, 0}, 1, &(struct timespec){wait / SECOND, wait % SECOND},
		      NULL);
	}
}
