#include "gauge/meeting.h"

#include "base/file.h"
#include "base/mem.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOOK_EVERY (20 * MILLISECOND)
#define POST_MAX (64 * KIB)
#define DRAFT 0 /* the step under whose name a post is written */

struct name {
	char text[PATH_MAX];
};

struct attendance {
	bool seated[MEETING_NODES_MAX], posted[MEETING_NODES_MAX];
	unsigned latest; /* step that anyone has posted */
};

static struct name seat_name(const struct meeting *m, unsigned rank)
{
	struct name n;

	snprintf(n.text, sizeof(n.text), "%s/%u", m->dir, rank);
	return n;
}

static struct name post_name(const struct meeting *m, unsigned rank, unsigned step)
{
	struct name n;

	snprintf(n.text, sizeof(n.text), "%s/%u.%u", m->dir, rank, step);
	return n;
}

static bool fail(struct meeting *m, int rc)
{
	return job_fail(m->job, rc, "cannot meet the other nodes in %s: %s", m->dir, strerror(-rc));
}

static bool fail_in_use(struct meeting *m)
{
	return job_fail(m->job, -EBUSY,
			"another run is using %s; wait for it, or remove that if it was killed", m->dir);
}

static bool look(struct meeting *m, struct attendance *a)
{
	DIR *dir = opendir(m->dir);

	*a = (struct attendance){0};
	if (!dir)
		return fail(m, -errno);
	for (struct dirent *e; (e = readdir(dir));) {
		char *end;
		unsigned long rank = strtoul(e->d_name, &end, 10);

		if (end == e->d_name || rank >= m->nodes)
			continue;
		unsigned step = *end == '.' ? strtoul(end + 1, NULL, 10) : DRAFT;

		a->seated[rank] |= *end == '\0';
		a->posted[rank] |= step != DRAFT && step == m->step;
		a->latest = MAX(a->latest, step);
	}
	closedir(dir);
	return true;
}

static bool post(struct meeting *m, const json_t *value)
{
	struct name draft = post_name(m, m->rank, DRAFT), final = post_name(m, m->rank, ++m->step);
	int fd = open(draft.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	if (fd < 0)
		return fail(m, -errno);
	char *text = json_dumps(value, JSON_ENCODE_ANY);
	int rc = text ? file_write_all(fd, text, strlen(text)) : -ENOMEM;

	free(text);
	if (close(fd) < 0 && rc == 0)
		rc = -errno;
	if (rc == 0 && rename(draft.text, final.text) < 0)
		rc = -errno;
	/* Everyone has posted the last step, and so has read the one before it. */
	if (m->step > 2)
		unlink(post_name(m, m->rank, m->step - 2).text);
	return rc == 0 || fail(m, rc);
}

/* NULL while it cannot be read whole: a name can arrive ahead of its contents. */
static json_t *read_post(const struct meeting *m, unsigned rank)
{
	int fd = open(post_name(m, rank, m->step).text, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
	struct buf text = {0};
	json_t *value = NULL;

	if (fd < 0)
		return NULL;
	if (file_load_fd(fd, POST_MAX, &text) == 0)
		value = json_loadb((const char *)text.data, text.len, JSON_DECODE_ANY, NULL);
	close(fd);
	buf_free(&text);
	return value;
}

/* The posts of the first step are the nodes' terms. */
static bool agreed(struct meeting *m, const json_t *terms)
{
	for (size_t i = 1; i < json_array_size(terms); i++) {
		if (!json_equal(json_array_get(terms, 0), json_array_get(terms, i))) {
			clock_sleep(SECOND / 2); /* so that the others can see it too */
			return job_fail(m->job, -EINVAL,
					"the nodes differ in their flags or version; give each the same");
		}
	}
	return true;
}

/* Appends each node's post to values. With NULL this is the last step, and a node may have gone. */
static bool gather(struct meeting *m, json_t *values)
{
	int64_t deadline = clock_after(m->patience);
	struct attendance a;
	unsigned rank = 0;

	for (; job_ok(m->job) && look(m, &a); clock_sleep(LOOK_EVERY)) {
		while (rank < m->nodes &&
		       (values ? a.posted[rank] && json_array_append_new(values, read_post(m, rank)) == 0
			       : a.posted[rank] || !a.seated[rank]))
			rank++;
		if (m->step == 1 && !agreed(m, values))
			return false;
		if (rank == m->nodes)
			return true;
		if (m->step > 1 && !a.seated[rank])
			return job_fail(m->job, -ECANCELED,
					"node %u of %u has stopped; its own output says why", rank + 1,
					m->nodes);
		if (clock_now() > deadline)
			return job_fail(
				m->job, -ETIMEDOUT,
				"waited %d s for node %u of %u; start this command on each node, and remove %s if "
				"a killed run has left it",
				(int)(m->patience / SECOND), rank + 1, m->nodes, m->dir);
		if (m->job->tick)
			m->job->tick(m->job);
	}
	return false;
}

json_t *meeting_exchange(struct meeting *m, json_t *value)
{
	json_t *values = json_array();
	bool ok = job_ok(m->job) && (m->nodes == 1 ? json_array_append(values, value) == 0
						   : post(m, value) && gather(m, values));

	json_decref(value);
	if (ok)
		return values;
	json_decref(values);
	return NULL;
}

double meeting_least(struct meeting *m, double value)
{
	json_t *values = meeting_exchange(m, json_real(value));

	for (size_t i = 0; i < json_array_size(values); i++)
		value = MIN(value, json_number_value(json_array_get(values, i)));
	json_decref(values);
	return value;
}

bool meeting_wait(struct meeting *m)
{
	meeting_least(m, 0);
	return job_ok(m->job);
}

static bool take_seat(struct meeting *m)
{
	struct attendance a;

	if (mkdir(m->dir, 0777) < 0 && errno != EEXIST)
		return fail(m, -errno);
	if (!look(m, &a))
		return false;
	for (m->rank = 0; a.latest <= 1 && m->rank < m->nodes; m->rank++) {
		if (mkdir(seat_name(m, m->rank).text, 0700) == 0)
			return m->seated = true;
		if (errno != EEXIST)
			return fail(m, -errno);
	}
	return fail_in_use(m);
}

void meeting_join(struct meeting *m, const char *path, json_t *terms)
{
	snprintf(m->dir, sizeof(m->dir), "%s/" MEETING_NAME, path);
	if (m->nodes > 1 && take_seat(m))
		json_decref(meeting_exchange(m, json_incref(terms)));
	json_decref(terms);
}

void meeting_leave(struct meeting *m)
{
	if (!m->seated)
		return;
	/* The others may still be reading our last post. */
	if (job_ok(m->job) && post(m, json_null()))
		gather(m, NULL);
	unlink(post_name(m, m->rank, DRAFT).text);
	for (unsigned step = m->step; step > 0 && step + 2 >= m->step; step--)
		unlink(post_name(m, m->rank, step).text);
	rmdir(seat_name(m, m->rank).text);
	rmdir(m->dir); /* succeeds for the last to leave */
	m->seated = false;
}
