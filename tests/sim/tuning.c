#include "sim/tuning.h"

#include "client/tuning.h"

#include <inttypes.h>

void sys_tune(struct mount *m)
{
	enum tunable which = roll(TUNABLES);
	uint64_t value = one_in(3) ? 0 : (uint64_t)roll_scale(64 * MIB);

	if (which == TUNE_WRITES)
		value = roll(4);
	else if (which == TUNE_SYNC_ON_CLOSE)
		value = roll(2);
	sim_trace("tunable %d becomes %" PRIu64, which, value);
	client_tune(m->client, which, value);
}

void sys_drop_caches(struct mount *m)
{
	sim_trace("drop the caches");
	int rc = client_drop_caches(m->client);

	if (rc < 0 && world.calm && !world.cramped)
		sim_fail("dropping the caches gave %d", rc);
}

void sys_advise(struct mount *m, const struct handle *h, bool wanted, uint64_t start, uint64_t end)
{
	struct advised_range r = {wanted ? ADVICE_WILLREAD : ADVICE_DONTNEED, one_in(2), start, end};
	int rc = 0;

	sim_trace("o%u is %s in the disk cache", h->vnode->object, wanted ? "wanted" : "not wanted");
	while (rc == 0 && r.start < r.end)
		rc = client_advise(m->client, objects[h->vnode->object].ino, &r);
	sim_trace("the advice gave %d", rc);
}
