#include "wire.h"

#include "base/hash.h"
#include "base/mem.h"
#include "base/sys.h"
#include "format/frame.h"

#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

static void serve(void *conn)
{
	struct buf body = {0};
	struct rpc_header h;

	while (rpc_recv(conn, NEVER, &h, &body) == 0 &&
	       rpc_send(conn, &(struct rpc_header){.lend = true}, (struct slice){0}, (void *)body.data, 1) ==
		       0)
		;
}

static struct rpc_conn *adopt(int fd)
{
	if (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0)
		err(1, "connect over loopback");
	return rpc_adopt(fd, KEY_CLIENT, 0, "loopback");
}

struct rpc_conn *wire_connect(void)
{
	struct sockaddr_in at = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	int listener = socket(AF_INET, SOCK_STREAM, 0), near = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(at);
	struct thread *server;

	if (bind(listener, (struct sockaddr *)&at, size) < 0 || listen(listener, 1) < 0 ||
	    getsockname(listener, (struct sockaddr *)&at, &size) < 0 ||
	    connect(near, (struct sockaddr *)&at, size) < 0 ||
	    thread_start("server", serve, adopt(accept(listener, NULL, NULL)), &server) < 0)
		err(1, "connect over loopback");
	close(listener);
	return adopt(near);
}

void wire_fetch(struct rpc_conn *conn, const uint8_t *from, uint8_t *into, size_t length)
{
	static _Thread_local struct buf body;
	struct iovec wanted = {(void *)from, length};
	struct rpc_header h = {0};

	if (rpc_send(conn, &h, (struct slice){(uint8_t *)&wanted, sizeof(wanted)}, NULL, 0) < 0 ||
	    rpc_recv(conn, NEVER, &h, &body) < 0 || rpc_recv_bulk(conn, into, length) < 0)
		errx(1, "lost the connection over loopback");
	for (size_t at = 0; at < length; at += FRAME_BLOCK)
		(void)hash_crc32c(0, into + at, MIN(length - at, FRAME_BLOCK));
}
