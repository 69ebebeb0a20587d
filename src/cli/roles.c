#include "cli/roles.h"

#include "base/mem.h"
#include "mds/duty.h"
#include "mgs/mgs.h"
#include "oss/oss.h"

#include <string.h>
#include <unistd.h>

static void current_map(void *mgs, struct cluster_map *out)
{
	mgs_map(mgs, out);
}

static int open_storage(const struct statedir *d, uint32_t count, const struct key *admin, struct roles *r,
			struct fault *f)
{
	char *dirs[SETTINGS_TARGETS_MAX] = {0};

	for (uint32_t i = 0; i < count; i++)
		dirs[i] = mem_strdup(statedir_target(d, i).path);

	int rc = oss_open((const char *const *)dirs, count, admin, &r->oss, f);

	for (uint32_t i = 0; i < count; i++)
		free(dirs[i]);
	return rc;
}

static int open_metadata(struct roles *r, struct mds_turn *turn, struct fault *f)
{
	struct address local = settings_local_address(r->settings);
	struct mds_config config = {
		.engine = r->engine,
		.turn = turn,
		.admin = *r->admin,
		.root_uid = geteuid(),
		.root_gid = getegid(),
		.lease_term = r->settings->lease_term,
		.cluster_map = current_map,
		.context = r->mgs,
	};

	memcpy(config.manager_host, local.host, sizeof(config.manager_host));
	return mds_open(&config, &r->mds, f);
}

static int begin_turn(void *context, struct engine *fenced, struct mds_turn *turn, struct duty_roles *out,
		      struct fault *f)
{
	struct roles *r = context;
	int rc = mgs_open(fenced, r->admin, &r->mgs, f);

	if (rc == 0)
		rc = open_metadata(r, turn, f);
	*out = (struct duty_roles){r->mds, mgs_serve, r->mgs};
	return rc;
}

static void end_turn(void *context)
{
	struct roles *r = context;

	mds_close(r->mds);
	mgs_close(r->mgs);
	r->mds = NULL;
	r->mgs = NULL;
}

static int take_turns(struct roles *r, struct rpc_server *server, struct fault *f)
{
	struct duty_config config = {
		.engine = r->engine,
		.id = r->settings->server_id,
		.address = settings_public_address(r->settings),
		.lease_term = r->settings->lease_term,
		.begin = begin_turn,
		.end = end_turn,
		.context = r,
	};

	end_turn(r); /* that manager has only checked the file system and the key */
	int rc = duty_open(&config, &r->duty, f);

	if (rc == 0) {
		rpc_server_offer(server, RPC_MGS, duty_serve_manager, r->duty);
		rpc_server_offer(server, RPC_MDS, duty_serve_metadata, r->duty);
	}
	return rc;
}

static int serve_alone(struct roles *r, struct rpc_server *server, struct fault *f)
{
	int rc = open_metadata(r, NULL, f);

	if (rc == 0) {
		rpc_server_offer(server, RPC_MGS, mgs_serve, r->mgs);
		rpc_server_offer(server, RPC_MDS, mds_serve, r->mds);
	}
	return rc;
}

int roles_open(const struct statedir *d, const struct settings *s, const struct key *admin,
	       struct engine *engine, struct rpc_server *server, struct roles *out, struct fault *f)
{
	*out = (struct roles){.engine = engine, .settings = s, .admin = admin};
	int rc = engine ? mgs_open(engine, admin, &out->mgs, f) : 0;

	if (rc == 0 && s->targets > 0)
		rc = open_storage(d, s->targets, admin, out, f);
	/* Last, since taking an epoch is the first change, and the others may still refuse. */
	if (rc == 0 && engine)
		rc = settings_shared(s) ? take_turns(out, server, f) : serve_alone(out, server, f);
	if (rc == 0 && out->oss)
		rpc_server_offer(server, RPC_OSS, oss_serve, out->oss);
	return rc;
}

void roles_wind_down(struct roles *r)
{
	if (r->duty)
		duty_wind_down(r->duty);
	else if (r->mds)
		mds_sync_clients(r->mds);
}

void roles_close(struct roles *r)
{
	duty_close(r->duty);
	end_turn(r);
	oss_close(r->oss);
	if (r->engine)
		r->engine->ops->close(r->engine);
	*r = (struct roles){0};
}
