#include "mount/probe.h"

#include "base/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int probe_answer(struct client *c, struct slice request, struct buf *reply)
{
	struct wire in = wire_reader(request), out = wire_writer(reply);
	struct probe p = {0};
	uint64_t rate;

	wire_probe(&in, &p);
	int rc = in.bad ? -EINVAL : client_probe(c, p, &rate);

	if (rc == 0)
		wire_u64(&out, &rate);
	return rc;
}

static const char *reason(int rc)
{
	switch (rc) {
	case -ENOTTY:
		return "the mount is too old to probe; mount it again with this version";
	case -EOPNOTSUPP:
		return "a storage server is too old to be probed; upgrade it";
	case -EHOSTUNREACH:
		return "a storage server did not answer its probe; see sheen status";
	case -ENODATA:
		return "the targets hold no data to probe with";
	case -EBUSY:
		return "the mount is busy with other probes; try again";
	default:
		return strerror(-rc);
	}
}

int probe_mount(const char *dir, enum probe_kind kind, int64_t duration, uint64_t *rate, struct fault *f)
{
	uint8_t frame[_IOC_SIZE(PROBE_IOCTL)] = {0};
	struct buf request = {0};
	struct wire w = wire_writer(&request);

	wire_probe(&w, &(struct probe){kind, MIN(duration / MILLISECOND, PROBE_MILLISECONDS_MAX)});
	memcpy(frame, request.data, request.len);
	buf_free(&request);

	int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int rc = fd < 0 || ioctl(fd, PROBE_IOCTL, frame) < 0 ? -errno : 0;

	if (fd >= 0)
		close(fd);
	if (rc < 0)
		return fault_set(f, rc, "%s", reason(rc));
	w = wire_reader((struct slice){frame, sizeof(frame)});
	wire_u64(&w, rate);
	return 0;
}
