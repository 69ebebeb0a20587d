#include "cli/roles.h"

#include "cli/target_dirs.h"
#include "jobs/jobs.h"
#include "mds/duty.h"
#include "mgs/mgs.h"
#include "oss/oss.h"

#include <string.h>
#include <unistd.h>

static void current_map(void *mgs, struct cluster_map *out)
{
	mgs_map(mgs, out);
}

static int note_backups(void *mgs)
{
	return mgs_note_backups(mgs);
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
		.note_backups = note_backups,
		.context = r->mgs,
	};
	struct map_edit mirrors = {.kind = MAP_SET_MIRRORS, .value = r->settings->data.mirrors};
	int rc = mirrors.value > 1 ? mgs_edit(r->mgs, &mirrors, f) : 0;

	memcpy(config.manager_host, local.host, sizeof(config.manager_host));
	return rc < 0 ? rc : mds_open(&config, &r->mds, f);
}

static int run_jobs(struct roles *r, struct fault *f)
{
	const struct data_settings *s = &r->settings->data;
	struct jobs_config config = {
		.server = settings_local_address(r->settings),
		.admin = *r->admin,
		.repair_after = s->repair_after,
		.rate = s->repair_rate,
		.scrub_every = s->scrub_every,
	};

	return jobs_run(&config, &r->jobs, f);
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
		rc = target_dirs_open(d, s, admin, &out->oss, f);
	/* Last, since taking an epoch is the first change, and the others may still refuse. */
	if (rc == 0 && engine)
		rc = settings_shared(s) ? take_turns(out, server, f) : serve_alone(out, server, f);
	if (rc == 0 && engine)
		rc = run_jobs(out, f);
	if (rc == 0 && out->oss)
		rpc_server_offer(server, RPC_OSS, oss_serve, out->oss);
	return rc;
}

void roles_wind_down(struct roles *r)
{
	jobs_stop(r->jobs);
	r->jobs = NULL;
	if (r->duty)
		duty_wind_down(r->duty);
	else if (r->mds)
		mds_sync_clients(r->mds);
}

void roles_close(struct roles *r)
{
	jobs_stop(r->jobs);
	duty_close(r->duty);
	end_turn(r);
	oss_close(r->oss);
	if (r->engine)
		r->engine->ops->close(r->engine);
	*r = (struct roles){0};
}
