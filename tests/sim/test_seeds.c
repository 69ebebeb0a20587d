/* Runs seeds of the simulation, each in a process of its own. See docs/simulation.md. */
#include "base/file.h"
#include "rpc/grant.h"
#include "sim/world.h"
#include "support/scratch.h"
#include "support/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#define SEEDS 60
#else
#define SEEDS 400
#endif
#define SOAK_SEEDS 100000
#define SOAK_SECONDS 3000
#define SECONDS_PER_SEED 120
#define FAILURES_MAX 10
#define TAIL_BYTES 2500

static struct tally *shared;

static uint64_t setting(const char *name, uint64_t otherwise)
{
	const char *text = getenv(name);

	return text ? strtoull(text, NULL, 10) : otherwise;
}

static void print_tail(const char *path)
{
	struct buf log = {0};

	if (file_load(AT_FDCWD, path, GIB, &log) == 0)
		fputs((const char *)log.data + log.len - MIN(log.len, TAIL_BYTES), stdout);
	buf_free(&log);
}

static bool passes(uint64_t seed)
{
	char *scratch = scratch_new();
	int status = 0;

	fflush(stdout);
	pid_t child = fork();

	assert_true(child >= 0);
	if (child == 0) {
		dup2(open(scratch_path(scratch, "log"), O_WRONLY | O_CREAT, 0600), STDERR_FILENO);
		for (int sig = 1; sig < SIGSYS; sig++)
			signal(sig, SIG_DFL); /* cmocka's handlers would go on to the next test */
		alarm(SECONDS_PER_SEED);
		world_run(seed, scratch, shared);
		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	if (status != 0) {
		print_tail(scratch_path(scratch, "log"));
		printf("Seed %" PRIu64 " failed with status %#x. Replay it: SHEEN_SEED=%" PRIu64 " %s\n",
		       seed, status, seed, program_invocation_name);
	}
	scratch_free(scratch);
	return status == 0;
}

static void a_seed_runs_the_same_way_twice(void **state)
{
	(void)state;
	for (uint64_t seed = 1, previous = 0; seed <= 5; seed++) {
		assert_true(passes(seed));
		uint64_t digest = shared->digest;

		assert_true(passes(seed));
		assert_int_equal(shared->digest, digest);
		assert_int_not_equal(digest, previous);
		previous = digest;
	}
}

static void every_result_agrees_with_the_model(void **state)
{
	bool soak = getenv("SHEEN_SOAK");
	uint64_t first = setting("SHEEN_FIRST_SEED", soak ? (uint64_t)time(NULL) * SOAK_SEEDS : 1);
	uint64_t count = setting("SHEEN_SEEDS", soak ? SOAK_SEEDS : SEEDS), ran = 0, failed = 0;
	time_t end = time(NULL) + (time_t)setting("SHEEN_SECONDS", SOAK_SECONDS);

	(void)state;
	*shared = (struct tally){0};
	while (ran < count && failed < FAILURES_MAX && time(NULL) < end)
		failed += !passes(first + ran++);
	printf("%" PRIu64 " seeds from %" PRIu64 ": %" PRIu64 " calls, %" PRIu64
	       " answered by a kernel, %" PRIu64 " cuts, %" PRIu64 " bad commits, %" PRIu64
	       " restarts, %" PRIu64 " torn writes, %" PRIu64 " lost sessions, %" PRIu64 " writes refused\n",
	       ran, first, shared->operations, shared->cache_hits, shared->cuts, shared->bad_commits,
	       shared->restarts, shared->torn_writes, shared->lost_sessions, shared->refusals);
	assert_int_equal(failed, 0);
	if (ran >= SEEDS)
		assert_true(shared->cache_hits && shared->cuts && shared->bad_commits && shared->restarts &&
			    shared->lost_sessions && shared->torn_writes && shared->refusals);
}

/* In this process, so that a debugger can follow it. */
static int replay(uint64_t seed)
{
	char *scratch = scratch_new();

	sim_tracing = true;
	world_run(seed, scratch, shared);
	scratch_free(scratch);
	puts("The seed passes.");
	fflush(stdout);
	_exit(0); /* what dead nodes held is no leak */
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_result_agrees_with_the_model),
		cmocka_unit_test(a_seed_runs_the_same_way_twice),
	};

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	/* Other file systems are slower, and how many blocks they give a file is not the seed's choice. */
	if (access("/dev/shm", W_OK) == 0)
		setenv("TMPDIR", "/dev/shm", true);
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);		       /* little of each large buffer is used */
	grant_signer_free(grant_signer_new(&(struct key){0})); /* loads OpenSSL once, not once per seed */
	if (getenv("SHEEN_SEED"))
		return replay(setting("SHEEN_SEED", 0));
	return cmocka_run_group_tests(tests, NULL, NULL);
}
