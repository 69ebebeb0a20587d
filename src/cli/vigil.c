#include "cli/vigil.h"

#include "base/sys.h"
#include "cli/cli.h"
#include "cli/progress.h"
#include "mount/source.h"

#include <stdio.h>
#include <stdlib.h>

#define FIRST_LOOK (2 * SECOND)
#define LOOK_EVERY (5 * SECOND)

static struct {
	struct thread *thread;
	struct lock lock; /* guards ending */
	struct cond ended;
	bool ending;
	char point[PATH_MAX];
} vigil;

/* False once the command has ended. */
static bool rest(int64_t duration)
{
	int64_t until = clock_now() + duration;

	lock_take(&vigil.lock);
	while (!vigil.ending && clock_now() < until)
		cond_wait_until(&vigil.ended, &vigil.lock, until);
	bool going = !vigil.ending;

	lock_drop(&vigil.lock);
	return going;
}

/* Leaves news empty if all answer. */
static void look(struct fault *news)
{
	char address[ADDRESS_TEXT_SIZE];
	struct client_space space;

	*news = (struct fault){{0}};
	if (control_space(vigil.point, &space, NULL) < 0)
		return;
	for (unsigned i = 0; !news->text[0] && i < space.mdts.count; i++)
		if (!space.mdts.of[i].reachable)
			fault_set(news, 0, "waiting for the metadata server at %s, which does not answer",
				  source_address_text(&space.mdts.of[i].address, address));
	for (uint32_t i = 0; !news->text[0] && i < space.target_count; i++)
		if (!space.targets[i].usage.reachable && !client_target_removed(&space.targets[i]))
			fault_set(news, 0, "target %u at %s does not answer, which may be why this is slow",
				  i, source_address_text(&space.targets[i].address, address));
	free(space.targets);
}

static void keep(void *unused)
{
	bool told = false;
	struct fault news;

	(void)unused;
	for (int64_t pause = FIRST_LOOK; rest(pause); pause = LOOK_EVERY) {
		look(&news);
		if (news.text[0] && !told && rest(0)) {
			progress_clear();
			cli_fail(0, "%s; see sheen status", news.text);
		}
		told = news.text[0];
	}
}

void vigil_begin(const char *point)
{
	if (vigil.point[0])
		return;
	snprintf(vigil.point, sizeof(vigil.point), "%s", point);
	lock_init(&vigil.lock);
	cond_init(&vigil.ended);
	if (thread_start("vigil", keep, NULL, &vigil.thread) < 0)
		vigil.thread = NULL; /* the command works without it */
}

int vigil_find_mount(const char *path, struct mountinfo *out, struct fault *f)
{
	int rc = control_find_mount(path, out, f);

	if (rc == 0)
		vigil_begin(out->point);
	return rc;
}

void vigil_end(void)
{
	if (!vigil.thread)
		return;
	lock_take(&vigil.lock);
	vigil.ending = true;
	cond_wake_all(&vigil.ended);
	lock_drop(&vigil.lock);
	thread_join(vigil.thread);
	vigil.thread = NULL;
}
