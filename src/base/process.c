#include "base/process.h"

#include "base/file.h"
#include "base/mem.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef PR_FUTEX_HASH
#define PR_FUTEX_HASH 78
#define PR_FUTEX_HASH_SET_SLOTS 1
#endif
#define FUTEX_SLOTS 8192UL

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum { FIELD_STATE = 3, FIELD_THREADS = 20, FIELD_STARTED = 22 };

struct process_state {
	uint64_t started;
	bool ended;
};

static bool parse_state(const char *text, struct process_state *out)
{
	const char *at = strrchr(text, ')'); /* the name before it may hold anything */
	bool zombie = false;

	for (int field = FIELD_STATE; at && (at = strchr(at, ' ')); field++) {
		at++;
		if (field == FIELD_STATE)
			zombie = *at == 'Z' || *at == 'X';
		/* The first thread shows as a zombie while the others still run. */
		if (field == FIELD_THREADS)
			out->ended = zombie && strtoull(at, NULL, 10) <= 1;
		if (field == FIELD_STARTED) {
			out->started = strtoull(at, NULL, 10);
			return true;
		}
	}
	return false;
}

static bool read_state(uint32_t pid, struct process_state *out)
{
	struct buf text = {0};
	char path[32];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/stat", pid);
	bool ok = file_load(AT_FDCWD, path, 4 * KIB, &text) == 0 && parse_state((const char *)text.data, out);
	buf_free(&text);
	return ok;
}

static bool read_boot_id(uint8_t boot[16])
{
	struct buf text = {0};
	size_t digits = 0;

	if (file_load(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64, &text) == 0) {
		for (size_t i = 0; i < text.len && digits < 32; i++) {
			int c = tolower(text.data[i]);

			if (isxdigit(c))
				boot[digits / 2] = (uint8_t)(boot[digits / 2] << 4 |
							     (c <= '9' ? c - '0' : c - 'a' + 10));
			digits += isxdigit(c) != 0;
		}
	}
	buf_free(&text);
	return digits == 32;
}

/* An outer namespace's /proc lists us under several numbers, and means others by the ones we know. */
static bool proc_is_ours(void)
{
	struct buf text = {0};
	char line[32];

	snprintf(line, sizeof(line), "\nNSpid:\t%d\n", (int)getpid());
	bool ours = file_load(AT_FDCWD, "/proc/self/status", MIB, &text) == 0 &&
		    strstr((const char *)text.data, line);
	buf_free(&text);
	return ours;
}

/* 0 if the kernel has no such kind of namespace. */
static uint64_t namespace_at(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 ? st.st_ino : 0;
}

void process_self(struct process_id *out)
{
	struct process_state state = {0};

	memset(out, 0, sizeof(*out));
	if (!proc_is_ours() || !read_state((uint32_t)getpid(), &state) || !read_boot_id(out->boot)) {
		memset(out, 0, sizeof(*out));
		return;
	}
	out->pid_namespace = namespace_at("/proc/self/ns/pid");
	out->time_namespace = namespace_at("/proc/self/ns/time");
	out->started = state.started;
	out->pid = (uint32_t)getpid();
}

bool process_gone(const struct process_id *p)
{
	struct process_state state = {0};
	struct process_id self;

	process_self(&self);
	if (self.pid == 0 || p->pid == 0 || p->pid > INT32_MAX)
		return false;
	if (memcmp(p->boot, self.boot, sizeof(self.boot)) != 0 || p->pid_namespace != self.pid_namespace ||
	    p->time_namespace != self.time_namespace)
		return false;
	if (read_state(p->pid, &state))
		return state.ended || state.started != p->started;
	/* /proc may be hiding another user's process, so ask the kernel itself. */
	return kill((pid_t)p->pid, 0) < 0 && errno == ESRCH;
}

unsigned process_cores(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? (unsigned)CPU_COUNT(&cpus) : 1;
}

/* Newer kernels size a process's table of sleepers by its cores, and every wake walks one of its chains.
 * Older ones have one large table, and refuse. */
void process_expect_many_threads(void)
{
	(void)prctl(PR_FUTEX_HASH, PR_FUTEX_HASH_SET_SLOTS, FUTEX_SLOTS, 0UL, 0UL);
}

void wire_process_id(struct wire *w, struct process_id *p)
{
	wire_raw(w, p->boot, sizeof(p->boot));
	wire_u64(w, &p->pid_namespace);
	wire_u64(w, &p->time_namespace);
	wire_u64(w, &p->started);
	wire_u32(w, &p->pid);
}
