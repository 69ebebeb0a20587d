/* A fortified longjmp refuses to change stacks. swapcontext would cost a system call per switch. */
#undef _FORTIFY_SOURCE

#include "sim/fibers.h"

#include "base/tree.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#define __sanitizer_start_switch_fiber(save, bottom, size) ((void)(save), (void)(bottom), (void)(size))
#define __sanitizer_finish_switch_fiber(save, bottom, size) ((void)(save))
#endif

#define STACK_SIZE (512 * KIB)
#define GUARD_SIZE (64 * KIB)
#define FIBERS_MAX 4096
#define NODES_MAX 256
#define SWITCHES_MAX 20000000

struct thread {
	struct list in_all, in_queue, joiners;
	struct tree_node timer;
	int64_t deadline; /* NEVER unless it is among the timers */
	struct node *node;
	const char *name;
	void (*run)(void *);
	void *arg;
	unsigned locks;
	bool started, ended;
	uint8_t *stack;
	jmp_buf context;
};

bool sim_tracing;

static struct list all, spare;
static struct thread *current, *runnable[FIBERS_MAX];
static size_t runnable_count;
static struct tree timers;
static struct node nodes[NODES_MAX];
static uint32_t node_count;
static int64_t now = SECOND;
static uint64_t chance, switches;
static jmp_buf scheduler;
static const void *scheduler_stack;
static size_t scheduler_stack_size;

uint64_t roll(uint64_t sides)
{
	uint64_t z = chance += 0x9e3779b97f4a7c15; /* SplitMix64 */

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return (z ^ z >> 31) % sides;
}

bool one_in(uint64_t n)
{
	return n && roll(n) == 0;
}

int64_t roll_scale(int64_t limit)
{
	return (int64_t)roll(((uint64_t)limit >> roll(11)) + 1);
}

uint64_t sim_digest(void)
{
	return chance ^ (uint64_t)now ^ switches << 40;
}

/* No two readings are equal, so they also put events in order. */
int64_t clock_now(void)
{
	return ++now;
}

static void say(const char *format, va_list args)
{
	fprintf(stderr, "%11.6f %s/%s: ", (double)now / SECOND, current ? current->node->name : "",
		current ? current->name : "");
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
}

void sim_trace(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (sim_tracing)
		say(format, args);
	va_end(args);
}

void sim_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fputs("FAILED ", stderr);
	say(format, args);
	va_end(args);
	_exit(1);
}

struct node *node_new(const char *name)
{
	if (node_count == NODES_MAX)
		sim_fail("too many restarts");
	struct node *n = &nodes[node_count++];

	snprintf(n->name, sizeof(n->name), "%s", name);
	n->pid = node_count;
	list_init(&n->mourners);
	return n;
}

struct node *node_self(void)
{
	return current->node;
}

struct node *node_find(uint32_t pid)
{
	return &nodes[pid - 1];
}

const struct thread *fiber_self(void)
{
	return current;
}

bool fiber_lives(const struct thread *t)
{
	return t && !t->node->dead;
}

unsigned *fiber_locks(void)
{
	return &current->locks;
}

static int compare_deadline(const void *key, const struct tree_node *node)
{
	return *(const int64_t *)key < CONTAINER_OF(node, struct thread, timer)->deadline ? -1 : 1;
}

static void set_timer(struct thread *t, int64_t deadline)
{
	if (t->deadline != NEVER)
		tree_remove(&timers, &t->timer);
	t->deadline = deadline;
	if (deadline != NEVER)
		tree_add(&timers, &t->timer, &deadline, compare_deadline);
}

static void wake(struct thread *t)
{
	if (runnable_count == FIBERS_MAX)
		sim_fail("too many threads");
	list_remove(&t->in_queue);
	set_timer(t, NEVER);
	runnable[runnable_count++] = t;
}

void fiber_wake_one(struct list *queue)
{
	if (!list_empty(queue))
		wake(LIST_FIRST(queue, struct thread, in_queue));
}

void fiber_wake_all(struct list *queue)
{
	while (!list_empty(queue))
		fiber_wake_one(queue);
}

static void leave(bool for_good)
{
	void *saved = NULL;

	if (_setjmp(current->context) == 0) {
		__sanitizer_start_switch_fiber(for_good ? NULL : &saved, scheduler_stack,
					       scheduler_stack_size);
		_longjmp(scheduler, 1);
	}
	__sanitizer_finish_switch_fiber(saved, NULL, NULL);
}

void fiber_wait(struct list *queue, int64_t deadline)
{
	if (queue)
		list_append(queue, &current->in_queue);
	set_timer(current, deadline);
	leave(false);
}

void node_kill(struct node *n)
{
	n->dead = true;
	LIST_EACH(t, &all, struct thread, in_all) {
		if (t->node == n) {
			list_remove(&t->in_queue);
			list_remove(&t->in_all);
			set_timer(t, NEVER);
		}
	}
	fiber_wake_all(&n->mourners);
	if (current->node == n)
		leave(true);
}

static void fiber_main(void)
{
	__sanitizer_finish_switch_fiber(NULL, &scheduler_stack, &scheduler_stack_size);
	current->run(current->arg);
	current->ended = true;
	list_remove(&current->in_all);
	fiber_wake_all(&current->joiners);
	leave(true);
}

static uint8_t *new_stack(void)
{
	uint8_t *stack = (uint8_t *)list_pop(&spare);

	if (stack)
		return stack;
	stack = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		     0);
	if (stack == MAP_FAILED || mprotect(stack, GUARD_SIZE, PROT_NONE) < 0)
		sim_fail("cannot map a stack");
	return stack + GUARD_SIZE;
}

struct thread *fiber_start(struct node *n, const char *name, void (*run)(void *), void *arg)
{
	struct thread *t = mem_alloc(sizeof(*t));

	*t = (struct thread){.node = n, .name = name, .run = run, .arg = arg, .deadline = NEVER};
	list_init(&t->in_queue);
	list_init(&t->joiners);
	list_append(&all, &t->in_all);
	wake(t);
	return t;
}

void thread_join(struct thread *t)
{
	while (t && !t->ended)
		fiber_wait(&t->joiners, NEVER);
	free(t);
}

static void begin(struct thread *t)
{
	static ucontext_t context; /* a frame that is never left would stay poisoned */

	t->started = true;
	getcontext(&context);
	context.uc_stack = (stack_t){.ss_sp = t->stack, .ss_size = STACK_SIZE};
	context.uc_link = NULL;
	makecontext(&context, fiber_main, 0);
	setcontext(&context);
}

static void resume(struct thread *t)
{
	void *saved = NULL;

	current = t;
	if (!t->started)
		t->stack = new_stack();
	if (_setjmp(scheduler) == 0) {
		__sanitizer_start_switch_fiber(&saved, current->stack, STACK_SIZE);
		if (!current->started)
			begin(current);
		_longjmp(current->context, 1);
	}
	__sanitizer_finish_switch_fiber(saved, NULL, NULL);
	if (current->ended) {
		ASAN_UNPOISON_MEMORY_REGION(current->stack, STACK_SIZE);
		list_append(&spare, (struct list *)current->stack);
	}
	current = NULL;
}

static struct thread *choose(void)
{
	for (struct tree_node *first; (first = tree_first(&timers));) {
		struct thread *t = CONTAINER_OF(first, struct thread, timer);

		if (t->deadline > now && runnable_count)
			break;
		now = MAX(now, t->deadline);
		wake(t);
	}
	if (!runnable_count)
		sim_fail("every thread is waiting for another");
	size_t i = roll(runnable_count);
	struct thread *t = runnable[i];

	runnable[i] = runnable[--runnable_count];
	return t;
}

void sim_run(uint64_t seed, void (*first)(void *))
{
	list_init(&all);
	list_init(&spare);
	chance = seed;
	chance = roll(UINT64_MAX);
	struct thread *main_fiber = fiber_start(node_new("sim"), "main", first, NULL);

	while (!main_fiber->ended) {
		struct thread *t = choose();

		if (++switches > SWITCHES_MAX)
			sim_fail("threads are spinning, such as %s/%s", t->node->name, t->name);
		if (t->node->dead)
			continue;
		if (t->node->frozen_until > now)
			set_timer(t, t->node->frozen_until);
		else
			resume(t);
	}
}
