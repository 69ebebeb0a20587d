/* The records are never freed: a thread that reads /proc may be stuck until the process ends. */
#include "mount/callers.h"

#include "base/crew.h"
#include "base/process.h"
#include "mount/job_guess.h"
#include "mount/job_name.h"
#include "mount/loop.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define THREADS_PER_SHARD 128
#define EVICTION_TRIES 8
#define READERS_MAX 8
#define LOOKS_MAX 1024 /* under way or queued */
#define REPORT_PATIENCE (20 * MILLISECOND)
/* A busy machine may be slow to tell, and under a wrong name a call escapes its job's limit. */
#define NAME_PATIENCE SECOND
/* A brief program must still be there when it is looked at. */
#define SAMPLE_PATIENCE (2 * MILLISECOND)
/* After this long without a request, its number may be another's. */
#define QUIET_AFTER SECOND
/* A new process often makes its first requests before it runs its own program. */
#define LOOK_FIRST (250 * MICROSECOND)
/* By this age, a look costs a thread little. */
#define LOOK_GROWN (16 * MILLISECOND)
#define LOOK_SLOWEST (2 * SECOND)
#define STOP_PATIENCE (2 * SECOND)

static struct caller_shard shards[CALLER_SHARDS];
static struct crew *readers; /* NULL if /proc is another namespace's */
static atomic_uint looks;
static _Atomic int64_t moved_at; /* when a reader was last known to be free */
static pthread_once_t once = PTHREAD_ONCE_INIT;

static void begin(void)
{
	struct process_id self;

	for (struct caller_shard *s = shards; s < shards + CALLER_SHARDS; s++) {
		lock_init(&s->lock);
		cond_init(&s->named);
		list_init(&s->threads);
		list_init(&s->uncollected);
	}
	process_self(&self);
	if (self.pid)
		readers = crew_new("job-names", READERS_MAX);
}

struct caller_shard *callers_shard(unsigned index)
{
	pthread_once(&once, begin);
	return &shards[index % CALLER_SHARDS];
}

void callers_stop(void)
{
	for (int64_t end = clock_now() + STOP_PATIENCE; looks; clock_sleep(MILLISECOND))
		if (clock_now() > end)
			return;
	if (!readers)
		return;
	crew_free(readers);
	readers = crew_new("job-names", READERS_MAX); /* which has no thread yet */
}

static void end_look(struct calling_thread *t)
{
	t->looking = false;
	t->awaited_until = 0;
	t->pins--;
	looks--;
	cond_wake_all(&t->shard->named);
}

static void look(void *thread)
{
	struct calling_thread *t = thread;
	char job[ACTIVITY_JOB_SIZE];
	uint64_t started = 0;
	bool found = job_name_of_thread(t->pid, job, &started);

	moved_at = clock_now();
	lock_take(&t->shard->lock);
	if (found && (started || !t->job[0]))
		memcpy(t->job, job, sizeof(job));
	if (started && t->sample)
		job_guess_note(t->kin, job);
	/* The pause before its first request was another thread's. */
	if (started && t->started && started != t->started) {
		t->counts.present = t->counts.waited;
		t->earlier = 0;
	}
	t->started = started ?: t->started;
	end_look(t);
	lock_drop(&t->shard->lock);
}

static struct calling_thread *new_thread(struct caller_shard *s, uint32_t pid, uint32_t uid)
{
	struct calling_thread *t = mem_alloc(sizeof(*t));

	*t = (struct calling_thread){.shard = s, .pid = pid, .uid = uid};
	list_init(&t->in_shard);
	list_init(&t->in_uncollected);
	return t;
}

static bool make_room(struct caller_shard *s)
{
	for (int i = 0; i < EVICTION_TRIES && s->by_id.count >= THREADS_PER_SHARD; i++) {
		struct calling_thread *t = LIST_FIRST(&s->threads, struct calling_thread, in_shard);

		if (t->pins) {
			list_move(&s->threads, &t->in_shard);
			continue;
		}
		list_remove(&t->in_shard);
		table_remove(&s->by_id, &t->link);
		free(t);
	}
	return s->by_id.count < THREADS_PER_SHARD;
}

static struct calling_thread *find(struct caller_shard *s, uint32_t pid, uint32_t uid)
{
	uint64_t id = (uint64_t)uid << 32 | pid;
	struct table_link *link = table_find(&s->by_id, id);

	if (link)
		return CONTAINER_OF(link, struct calling_thread, link);
	if (!make_room(s))
		return s->overflow = s->overflow ?: new_thread(s, 0, ACTIVITY_ANYONE);
	struct calling_thread *t = new_thread(s, pid, uid);

	table_add(&s->by_id, &t->link, id);
	list_append(&s->threads, &t->in_shard);
	return t;
}

static void look_after(struct calling_thread *t, int64_t now, int64_t interval)
{
	t->look_every = interval;
	t->look_at = now + interval;
	list_move(&t->shard->threads, &t->in_shard);
}

/* This and await_name drop the lock meanwhile. */
static void start_look(struct calling_thread *t, int64_t now, bool in_doubt)
{
	if (t->looking || looks >= LOOKS_MAX)
		return;
	if (looks++ < READERS_MAX)
		moved_at = now;
	bool hopeful = now - moved_at < NAME_PATIENCE; /* or else every reader is stuck */

	t->awaited_until = hopeful && (in_doubt || t->guessed) ? now + NAME_PATIENCE : 0;
	t->guessed = false;
	t->looking = true;
	t->pins += 2;
	lock_drop(&t->shard->lock);
	bool started = crew_try_run(readers, look, t);

	lock_take(&t->shard->lock);
	t->pins--;
	if (!started)
		end_look(t);
}

static void await_name(struct calling_thread *t, int64_t deadline)
{
	struct caller_shard *s = t->shard;

	if (!t->awaited_until)
		return;
	t->pins++;
	lock_drop(&s->lock);
	loop_step_aside_early();
	lock_take(&s->lock);
	while (t->awaited_until && cond_wait_until(&s->named, &s->lock, MIN(deadline, t->awaited_until)))
		;
	t->pins--;
}

static void meet(struct calling_thread *t, uint64_t kin, int64_t *now)
{
	t->kin = kin;
	t->seen = *now;
	t->counted_until = 0;
	t->started = 0;
	t->job[0] = '\0';
	t->guessed = true;
	t->sample = !job_guess(kin, *now, t->job);
	look_after(t, *now, t->sample ? LOOK_FIRST : LOOK_GROWN);
	if (!t->sample)
		return;
	start_look(t, *now, true);
	await_name(t, *now + SAMPLE_PATIENCE);
	*now = clock_now();
	t->look_at = *now + t->look_every;
}

static void reconsider(struct calling_thread *t, int64_t *now)
{
	bool quiet = !t->seen || *now - t->seen > QUIET_AFTER;
	uint64_t kin = quiet ? (uint64_t)t->uid << 32 | (uint32_t)getsid((pid_t)t->pid) : t->kin;

	if (quiet && (!t->seen || t->guessed || kin != t->kin)) {
		meet(t, kin, now);
		return;
	}
	t->sample &= !quiet && t->look_every < LOOK_GROWN;
	look_after(t, *now, MIN(4 * t->look_every, LOOK_SLOWEST));
	start_look(t, *now, quiet);
}

struct calling_thread *callers_lock(uint32_t pid, uint32_t uid, int64_t *now)
{
	struct caller_shard *s = callers_shard(pid);

	lock_take(&s->lock);
	struct calling_thread *t = find(s, pid, uid);

	if (t->pid && readers && (*now >= t->look_at || *now - t->seen > QUIET_AFTER))
		reconsider(t, now);
	t->seen = *now;
	return t;
}

void callers_check_guess(struct calling_thread *t)
{
	if (t->guessed && getsid((pid_t)t->pid) >= 0)
		start_look(t, clock_now(), true);
}

void callers_await_name(struct calling_thread *t)
{
	await_name(t, t->awaited_until - NAME_PATIENCE + REPORT_PATIENCE);
}

void callers_job(uint32_t pid, uint32_t uid, bool sure, char job[ACTIVITY_JOB_SIZE])
{
	int64_t now = clock_now();
	struct calling_thread *t = callers_lock(pid, uid, &now);

	if (sure && t->guessed) {
		look_after(t, now, LOOK_FIRST);
		start_look(t, now, true);
	}
	if (sure && now < t->awaited_until) {
		await_name(t, NEVER);
		t->seen = clock_now(); /* it has not been quiet */
	}
	memcpy(job, t->job, ACTIVITY_JOB_SIZE);
	lock_drop(&t->shard->lock);
}
