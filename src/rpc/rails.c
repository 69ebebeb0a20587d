#include "rpc/rails.h"

#include "base/crew.h"
#include "rpc/socket.h"
#include "rpc/targets_internal.h"

#include <string.h>

#define SURVEY_EVERY (30 * SECOND)

struct peer *rails_choose(struct rails *r, size_t bytes)
{
	bool bulk = bytes >= RAIL_BULK;
	struct peer *best = r->first, *other;

	if (!r->wanted && (bulk || r->others[0]))
		r->wanted = true;
	if (!r->others[0])
		return best;
	int64_t soonest = peer_outlook(best, bulk);

	for (size_t i = 0; i < ADDRESSES_MAX && (other = r->others[i]); i++) {
		int64_t outlook = peer_outlook(other, bulk);

		if (outlook < soonest) {
			best = other;
			soonest = outlook;
		}
	}
	return best;
}

static int ask(struct rails *r, struct peer *p, struct oss_addresses *out)
{
	struct buf request = {0}, reply = {0};
	struct wire w = wire_writer(&request);
	int rc = targets_call(r->targets, p, OSS_ADDRESSES, &w, NULL, 0, &reply);

	w = wire_reader(buf_slice(&reply));
	wire_oss_addresses(&w, out);
	buf_free(&reply);
	return rc < 0 ? rc : wire_end(&w);
}

/* The address may lead to some other server, as a container bridge's does. */
static bool leads_to(struct rails *r, struct peer *p, uint64_t process)
{
	struct oss_addresses answer = {0};

	return ask(r, p, &answer) == 0 && answer.process == process;
}

static bool is_known(const struct rails *r, const struct peer *p)
{
	for (size_t i = 0; i < ADDRESSES_MAX; i++)
		if (r->others[i] == p)
			return true;
	return false;
}

static void adopt(struct rails *r, const struct oss_addresses *offered)
{
	struct links *links = r->targets->links;
	struct peer *peers[ADDRESSES_MAX] = {0}, *good[ADDRESSES_MAX] = {0};

	for (uint32_t i = 0; i < offered->count; i++) {
		if (!interface_address_usable(offered->all[i].host))
			continue;
		peers[i] = links_peer(links, &offered->all[i]);
		if (peers[i] != r->first)
			peer_set_optional(peers[i]);
		links_prepare(links, peers[i], 1);
	}
	for (uint32_t i = 0, count = 0; i < offered->count; i++) {
		if (!peers[i] || peers[i] == r->first || !leads_to(r, peers[i], offered->process))
			continue;
		if (!is_known(r, peers[i]))
			log_info("storage server %s is also at %s",
				 socket_describe(peer_address(r->first)).text,
				 socket_describe(peer_address(peers[i])).text);
		good[count++] = peers[i];
	}
	for (size_t i = 0; i < ADDRESSES_MAX; i++)
		r->others[i] = good[i];
}

static void survey(void *arg)
{
	struct rails *r = arg;
	struct oss_addresses offered = {0};

	/* Only the map's address is known to be this server's. While that is away, the rails stay. */
	if (ask(r, r->first, &offered) == 0)
		adopt(r, &offered);
	r->surveying = false;
}

void rails_tidy(struct rails *r)
{
	const char *host = peer_address(r->first)->host;
	int64_t now = clock_now();

	if (!r->wanted || r->surveying || (r->surveyed_at && now - r->surveyed_at < SURVEY_EVERY) ||
	    socket_is_loopback(host) || strcmp(host, "localhost") == 0)
		return;
	r->wanted = false;
	r->surveying = true;
	r->surveyed_at = now;
	crew_run(r->targets->surveyors, survey, r);
}
