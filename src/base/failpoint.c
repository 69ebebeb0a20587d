#include "base/failpoint.h"

#include "base/file.h"
#include "base/mem.h"
#include "base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define POINTS (2 * DURABLE_STEPS)
#define TRACE POINTS
#define ORDER_MAX 64

static const char *const step_names[DURABLE_STEPS] = {
	[STEP_MAKE_DIRECTORY] = "make-directory",
	[STEP_REPLACE_FILE] = "replace-file",
	[STEP_CREATE_DATABASE] = "create-database",
	[STEP_FORMAT_TARGET] = "format-target",
	[STEP_COMMIT] = "commit",
	[STEP_WRITE_JOURNAL] = "write-journal",
	[STEP_CHECKPOINT] = "checkpoint",
	[STEP_APPLY_CHANGE] = "apply-change",
	[STEP_APPLY_LOG] = "apply-log",
	[STEP_NAME_SEGMENT] = "name-segment",
	[STEP_SEAL_SEGMENT] = "seal-segment",
	[STEP_FENCE_SESSION] = "fence-session",
	[STEP_REAP_ORPHAN] = "reap-orphan",
	[STEP_PRUNE] = "prune",
	[STEP_RECORD_SWEEP] = "record-sweep",
	[STEP_MEND] = "mend",
	[STEP_SAVE_JOB] = "save-job",
	[STEP_CLAIM_COPY] = "claim-copy",
	[STEP_SETTLE_COPIES] = "settle-copies",
	[STEP_FORGET_STRAY] = "forget-stray",
	[STEP_GRAFT] = "graft",
	[STEP_MARK] = "mark",
	[STEP_LOAD] = "load",
	[STEP_RELEASE] = "release",
	[STEP_PUT_NOTES] = "put-notes",
	[STEP_WRITE_OBJECT] = "write-object",
	[STEP_DELETE_OBJECT] = "delete-object",
	[STEP_EDIT_MAP] = "edit-map",
	[STEP_REWRAP_KEY] = "rewrap-key",
	[STEP_COMMIT_JOINT] = "commit-joint",
	[STEP_MEND_FRAME] = "mend-frame",
	[STEP_DISCARD_COPY] = "discard-copy",
	[STEP_CREATE_SEGMENT] = "create-segment",
	[STEP_WRITE_FRAME] = "write-frame",
	[STEP_SYNC_SEGMENT] = "sync-segment",
	[STEP_SYNC_FOLDER] = "sync-folder",
	[STEP_FENCE_SEGMENT] = "fence-segment",
	[STEP_PUNCH_SEGMENT] = "punch-segment",
	[STEP_DELETE_SEGMENT] = "delete-segment",
	[STEP_CLIENT_STORE] = "client-store",
	[STEP_CLIENT_SEND_LOG] = "client-send-log",
	[STEP_CLIENT_SEND_CHANGE] = "client-send-change",
	[STEP_CLIENT_HEAR_COMMIT] = "client-hear-commit",
	[STEP_CLIENT_CACHE_CELLS] = "client-cache-cells",
	[STEP_CLIENT_CACHE_HEAD] = "client-cache-head",
};

struct point_name {
	char text[ORDER_MAX];
};

bool failpoints_armed;
static _Atomic uint32_t staged_steps[FAILPOINT_MDTS];
_Static_assert(STEP_EDIT_MAP <= 32, "a set of staged steps has 32 bits");

static struct {
	const char *file; /* NULL if the variable itself holds the order */
	struct lock lock; /* guards what follows */
	struct timespec written;
	int point; /* or TRACE, or negative */
	unsigned long passes_left;
} order;

static struct point_name name_of(int point)
{
	struct point_name name;

	snprintf(name.text, sizeof(name.text), "%s-%s", point % 2 ? "after" : "before",
		 step_names[point / 2]);
	return name;
}

static int take_order(const char *text, struct fault *f)
{
	size_t len = strcspn(text, ":\n");
	char *end = (char *)text + len;

	order.passes_left = 1;
	if (end[0] == ':' && end[1] >= '1' && end[1] <= '9')
		order.passes_left = strtoul(end + 1, &end, 10);
	for (order.point = TRACE; order.point >= 0; order.point--) {
		struct point_name name =
			order.point == TRACE ? (struct point_name){"trace"} : name_of(order.point);

		if (strlen(name.text) == len && memcmp(name.text, text, len) == 0 && !end[*end == '\n'])
			return 0;
	}
	return fault_set(f, -EINVAL,
			 "'%s' is not a failure point, as NAME or NAME:COUNT; " FAILPOINT_VARIABLE
			 "=list prints the names",
			 text);
}

/* Returns whether the file is there. A count starts again each time that it is written. */
static bool follow_file(void)
{
	struct buf text = {0};
	struct fault f;
	struct stat st;

	if (stat(order.file, &st) < 0)
		return false;
	if (st.st_mtim.tv_sec == order.written.tv_sec && st.st_mtim.tv_nsec == order.written.tv_nsec)
		return true;
	bool loaded = file_load(AT_FDCWD, order.file, ORDER_MAX, &text) == 0 && text.len > 0;

	if (loaded) {
		order.written = st.st_mtim;
		if (take_order((const char *)text.data, &f) < 0)
			log_error("%s", f.text);
	}
	buf_free(&text);
	return loaded;
}

void failpoint_pass(enum durable_step step, bool after)
{
	int point = 2 * (int)step + after, error = errno;

	lock_take(&order.lock);
	if (!order.file || follow_file()) {
		if (order.point == TRACE)
			log_info("passing the failure point %s", name_of(point).text);
		/* Removing the file spares our successor, and settles a race with whoever withdraws it. */
		if (order.point == point && --order.passes_left == 0 &&
		    (!order.file || unlink(order.file) == 0)) {
			log_warn("crashing at the failure point %s", name_of(point).text);
			raise(SIGKILL);
		}
	}
	lock_drop(&order.lock);
	errno = error;
}

void failpoint_stage(unsigned mdt, enum durable_step step)
{
	failpoint_pass(step, false);
	staged_steps[mdt] |= 1u << step;
}

uint32_t failpoints_take_staged(unsigned mdt)
{
	return failpoints_armed ? atomic_exchange(&staged_steps[mdt], 0) : 0;
}

void failpoints_committed(uint32_t staged)
{
	for (; staged; staged &= staged - 1)
		failpoint_pass((enum durable_step)__builtin_ctz(staged), true);
}

int failpoints_init(struct fault *f)
{
	const char *text = secure_getenv(FAILPOINT_VARIABLE);

	if (!text || !*text)
		return 0;
	if (strcmp(text, "list") == 0) {
		for (int point = 0; point < POINTS; point++)
			puts(name_of(point).text);
		return 1;
	}
	lock_init(&order.lock);
	order.file = *text == '/' ? text : NULL;
	int rc = order.file ? 0 : take_order(text, f);

	failpoints_armed = rc == 0;
	return rc;
}
