/* Runs seeds of the simulation, each in a process of its own. See docs/simulation.md. */
#include "base/file.h"
#include "rpc/grant.h"
#include "sim/world.h"
#include "support/scratch.h"
#include "support/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SEEDS_PER_UNDECIDED 5000
#define MIXED_SEEDS 400 /* enough to meet every kind of event */
#ifdef __SANITIZE_ADDRESS__
#define SEEDS 60
#else
#define SEEDS MIXED_SEEDS
#endif
#define SOAK_SEEDS 100000
#define SOAK_SECONDS 3000
#define SECONDS_PER_SEED 120
#define FAILURES_MAX 10
#define JOBS_MAX 1024
#define TAIL_BYTES 2500

/* A seed that is running. Its process shares this with us. */
struct job {
	pid_t child;
	uint64_t seed;
	char *scratch;
	struct run_counts tally;
};

static struct job *jobs;

static const char *const event_names[EVENTS] = {
	[CALLS] = "calls",
	[CACHE_HITS] = "answers from a kernel",
	[CUTS] = "cuts",
	[BAD_COMMITS] = "bad commits",
	[RESTARTS] = "restarts",
	[TORN_WRITES] = "torn writes",
	[LOST_SESSIONS] = "lost sessions",
	[REFUSALS] = "writes refused",
	[CLONES] = "clones",
	[TAKEOVERS] = "takeovers",
	[FAILOVERS] = "failovers",
	[PLOTS] = "plots",
	[LOST_TARGETS] = "lost targets",
	[ROTTEN_BLOCKS] = "rotten blocks",
	[DRAINS] = "drains",
	[COPIES_MADE] = "copies made by jobs",
	[CACHE_DISK_READS] = "reads of cached blocks",
	[JOINT_COMMITS] = "commits of several MDTs",
	[MIGRATIONS] = "migrations",
	[OVER_QUOTA] = "calls over quota",
	[SNAPSHOTS] = "snapshots",
	[SNAPSHOT_CLONES] = "clones out of snapshots",
	[UNDECIDED] = "searches undecided",
};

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

static pid_t start_seed(struct job *job, uint64_t seed)
{
	job->seed = seed;
	job->scratch = scratch_new();
	job->tally = (struct run_counts){0};
	fflush(stdout);
	pid_t child = fork();

	assert_true(child >= 0);
	if (child > 0)
		return child;
	dup2(open(scratch_path(job->scratch, "log"), O_WRONLY | O_CREAT, 0600), STDERR_FILENO);
	for (int sig = 1; sig < SIGSYS; sig++)
		signal(sig, SIG_DFL); /* cmocka's handlers would go on to the next test */
	setrlimit(RLIMIT_CPU, &(struct rlimit){SECONDS_PER_SEED, SECONDS_PER_SEED});
	world_run(seed, job->scratch, &job->tally);
	_exit(0);
}

/* Waits for any seed to end. Its job is then free. */
static struct job *finish_seed(bool *passed)
{
	struct job *job = jobs;
	int status = 0;
	pid_t child = wait(&status);

	assert_true(child > 0);
	while (job->child != child)
		assert_true(++job < jobs + JOBS_MAX);
	*passed = status == 0;
	if (!*passed) {
		print_tail(scratch_path(job->scratch, "log"));
		printf("Seed %" PRIu64 " failed with status %#x. Replay it: SHEEN_SEED=%" PRIu64 " %s\n",
		       job->seed, status, job->seed, program_invocation_name);
	}
	scratch_free(job->scratch);
	job->child = 0;
	return job;
}

static uint64_t digest_of(uint64_t seed)
{
	bool passed;

	jobs->child = start_seed(jobs, seed);
	finish_seed(&passed);
	assert_true(passed);
	return jobs->tally.digest;
}

static void a_seed_runs_the_same_way_twice(void **state)
{
	(void)state;
	for (uint64_t seed = 1, previous = 0; seed <= SEEDS / 8; seed++) {
		uint64_t digest = digest_of(seed);
		/* A replay has other addresses, so nothing may depend on them. */
		void *volatile shift = mem_alloc(MIB + seed * 48);

		if (digest_of(seed) != digest)
			fail_msg("seed %" PRIu64 " has run in two ways", seed);
		assert_int_not_equal(digest, previous);
		previous = digest;
		free(shift);
	}
}

static uint64_t processors(void)
{
	cpu_set_t ours;

	return sched_getaffinity(0, sizeof(ours), &ours) == 0 ? CPU_COUNT(&ours) : 1;
}

static void every_result_agrees_with_the_model(void **state)
{
	bool soak = getenv("SHEEN_SOAK"), passed;
	uint64_t first = setting("SHEEN_FIRST_SEED", soak ? (uint64_t)time(NULL) * SOAK_SEEDS : 1);
	uint64_t count = setting("SHEEN_SEEDS", soak ? SOAK_SEEDS : SEEDS), begun = 0, ended = 0, failed = 0;
	uint64_t width = MIN(MAX(setting("SHEEN_JOBS", soak ? processors() : 1), 1), JOBS_MAX);
	uint64_t failures_max = setting("SHEEN_FAILURES", FAILURES_MAX), total[EVENTS] = {0};
	time_t end = time(NULL) + (time_t)setting("SHEEN_SECONDS", SOAK_SECONDS);

	(void)state;
	for (struct job *job = jobs;;) {
		bool more = begun < count && failed < failures_max && time(NULL) < end;

		if (more && begun - ended < width) {
			job = begun < width ? &jobs[begun] : job;
			job->child = start_seed(job, first + begun++);
		} else if (ended < begun) {
			job = finish_seed(&passed);
			ended++;
			failed += !passed;
			for (size_t i = 0; i < EVENTS; i++)
				total[i] += job->tally.count[i];
		} else {
			break;
		}
	}
	printf("%" PRIu64 " seeds from %" PRIu64 ", of which %" PRIu64 " failed", ended, first, failed);
	for (size_t i = 0; i < EVENTS; i++)
		printf("%s %" PRIu64 " %s", i ? "," : ":", total[i], event_names[i]);
	putchar('\n');
	fflush(stdout); /* or a failure's report could land inside that line */
	assert_int_equal(failed, 0);
	assert_in_range(total[UNDECIDED], 0, 1 + ended / SEEDS_PER_UNDECIDED);
	for (size_t i = 0; ended >= MIXED_SEEDS && i < UNDECIDED; i++)
		if (!total[i])
			fail_msg("no seed had any %s", event_names[i]);
}

/* A replay ends in many ways, and runs in this process so that a debugger can follow it. So another
 * waits for its end. */
static void remove_afterwards(char *scratch)
{
	int alive[2];
	char byte;

	if (pipe(alive) < 0 || fork() != 0)
		return;
	setsid();
	close(alive[1]);
	if (read(alive[0], &byte, 1) == 0)
		scratch_free(scratch);
	_exit(0);
}

static int replay(uint64_t seed)
{
	char *scratch = scratch_new();

	if (getenv("KEEP"))
		printf("The targets are kept in %s\n", scratch);
	else
		remove_afterwards(scratch);
	fflush(stdout);
	sim_tracing = true;
	world_run(seed, scratch, &jobs->tally);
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

	jobs = mmap(NULL, JOBS_MAX * sizeof(*jobs), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		    0);
	/* Other file systems are slower, and how many blocks they give a file is not the seed's choice. */
	if (access("/dev/shm", W_OK) == 0)
		setenv("TMPDIR", "/dev/shm", true);
	/* Fresh pages are the largest cost of a run: touch few, and give none back. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	mallopt(M_MMAP_THRESHOLD, 32 * MIB);
	mallopt(M_TRIM_THRESHOLD, GIB);
	mallopt(M_TOP_PAD, 16 * MIB);
	grant_signer_free(grant_signer_new(&(struct key){0})); /* loads OpenSSL once, not once per seed */
	if (getenv("SHEEN_SEED"))
		return replay(setting("SHEEN_SEED", 0));
	return cmocka_run_group_tests(tests, NULL, NULL);
}
