#include "base/file.h"
#include "base/mem.h"
#include "gauge/meeting.h"
#include "support/scratch.h"
#include "support/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define STEPS 5

struct node {
	const char *path;
	unsigned expects, fails_at;
	int terms;
	int64_t patience;
	struct job job;
	double heard[STEPS + 1];
};

static void attend(void *arg, unsigned id)
{
	struct node *n = (struct node *)arg + id;
	struct meeting m = {&n->job, n->expects, .patience = n->patience ? n->patience : 60 * SECOND};

	meeting_join(&m, n->path, json_integer(n->terms));
	for (unsigned step = 1; step <= STEPS; step++) {
		if (step == n->fails_at)
			job_fail(&n->job, -EIO, "broken");
		n->heard[step] = meeting_least(&m, 10 * step + (id + step) % 3);
	}
	meeting_leave(&m);
}

static void meet(void **state, struct node *nodes, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		nodes[i].path = *state;
	job_parallel(&(struct job){0}, count, attend, nodes);
}

static bool is_left(void **state)
{
	return access(scratch_path(*state, MEETING_NAME), F_OK) == 0;
}

static void every_node_hears_the_same_at_each_step(void **state)
{
	struct node nodes[3] = {{.expects = 3}, {.expects = 3}, {.expects = 3}};

	meet(state, nodes, 3);
	for (int i = 0; i < 3; i++) {
		assert_int_equal(nodes[i].job.status, 0);
		for (int step = 1; step <= STEPS; step++)
			assert_int_equal(nodes[i].heard[step], 10 * step);
	}
	assert_false(is_left(state));
}

static void a_node_that_fails_stops_the_others(void **state)
{
	struct node nodes[3] = {{.expects = 3}, {.expects = 3, .fails_at = 3}, {.expects = 3}};

	meet(state, nodes, 3);
	assert_int_equal(nodes[0].job.status, -ECANCELED);
	assert_int_equal(nodes[2].job.status, -ECANCELED);
	assert_false(is_left(state));
}

static void a_missing_node_is_waited_for_only_so_long(void **state)
{
	struct node n = {.expects = 2, .patience = 50 * MILLISECOND};

	meet(state, &n, 1);
	assert_int_equal(n.job.status, -ETIMEDOUT);
	assert_contains(n.job.why.text, "node 2 of 2");
	assert_false(is_left(state));
}

static void nodes_must_agree_on_the_terms(void **state)
{
	struct node nodes[2] = {{.expects = 2, .patience = 5 * SECOND},
				{.expects = 2, .patience = 5 * SECOND, .terms = 1}};

	meet(state, nodes, 2);
	assert_true(nodes[0].job.status < 0 && nodes[1].job.status < 0);
	assert_true(nodes[0].job.status == -EINVAL || nodes[1].job.status == -EINVAL);
	assert_false(is_left(state));
}

static void another_run_is_left_alone(void **state)
{
	const char *post = scratch_path(*state, MEETING_NAME "/0.7");
	struct node n = {.expects = 2};

	assert_int_equal(file_make_dirs(AT_FDCWD, scratch_path(*state, MEETING_NAME "/0"), 0700), 0);
	assert_int_equal(file_replace(AT_FDCWD, post, "0", 1, 0600), 0);
	meet(state, &n, 1);
	assert_int_equal(n.job.status, -EBUSY);
	assert_int_equal(access(post, F_OK), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(every_node_hears_the_same_at_each_step),
		scratch_test(a_node_that_fails_stops_the_others),
		scratch_test(a_missing_node_is_waited_for_only_so_long),
		scratch_test(nodes_must_agree_on_the_terms),
		scratch_test(another_run_is_left_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
