#include "cli/roles.h"

#include "cli/encryption.h"
#include "cli/gatekeeper.h"
#include "cli/target_dirs.h"
#include "jobs/jobs.h"
#include "mds/host.h"
#include "mgs/mgs.h"
#include "mover/mover.h"
#include "oss/oss.h"
#include "replica/replicator.h"

#include <string.h>
#include <unistd.h>

static void current_map(void *mgs, struct cluster_map *out)
{
	mgs_map(mgs, out);
}

static int require(void *mgs, uint64_t feature)
{
	return mgs_require(mgs, feature);
}

static int begin_manager(void *roles, struct engine *engine, void **manager, struct fault *f)
{
	struct roles *r = roles;
	struct map_edit mirrors = {.kind = MAP_SET_MIRRORS, .value = r->settings->data.mirrors};
	struct compression how = r->settings->data.compression;
	int rc = mgs_open(engine, r->admin, &r->mgs, f);

	*manager = r->mgs;
	if (rc == 0)
		mgs_hold_data_key(r->mgs, r->data_key);
	if (rc == 0 && how.codec)
		rc = mgs_edit(r->mgs, &(struct map_edit){MAP_SET_COMPRESSION, how.codec, .target = how.level},
			      f);
	return rc == 0 && mirrors.value > 1 ? mgs_edit(r->mgs, &mirrors, f) : rc;
}

static void end_manager(void *roles)
{
	struct roles *r = roles;

	mgs_close(r->mgs);
	r->mgs = NULL;
}

static int open_metadata(struct roles *r, struct rpc_server *server, struct fault *f)
{
	const struct data_settings *data = &r->settings->data;
	struct host_config config = {
		.mds = {.engine = r->engine,
			.admin = *r->admin,
			.cipher = r->data_key,
			.root_uid = geteuid(),
			.root_gid = getegid(),
			.lease_term = r->settings->lease_term,
			.service = {.repair_after = data->repair_after ?: REPAIR_AFTER_DEFAULT,
				    .scrub_every = data->scrub_every ?: SCRUB_EVERY_DEFAULT,
				    .repair_rate = data->repair_rate ?: REPAIR_RATE_DEFAULT},
			.cluster_map = current_map,
			.require = require,
			.tell_replicator = replicator_tell},
		.local = settings_local_address(r->settings),
		.id = settings_shared(r->settings) ? r->settings->server_id : 0,
		.address = settings_public_address(r->settings),
		.begin_manager = begin_manager,
		.end_manager = end_manager,
		.serve_manager = mgs_serve,
		.context = r,
	};

	memcpy(config.mds.manager_host, config.local.host, sizeof(config.mds.manager_host));
	config.mds.replicator = r->replicator = replicator_new(&config.local, r->admin);
	int rc = host_open(&config, server, &r->host, f);

	explicit_bzero(&config.mds.admin, sizeof(config.mds.admin));
	return rc;
}

static int run_jobs(struct roles *r, struct fault *f)
{
	const struct data_settings *s = &r->settings->data;
	struct jobs_config config = {
		.server = settings_local_address(r->settings),
		.admin = *r->admin,
		.cipher = r->data_key,
		.mdts = host_mdts(r->host),
		.locate = host_locate,
		.host = r->host,
		.repair_after = s->repair_after,
		.rate = s->repair_rate,
		.scrub_every = s->scrub_every,
	};

	return jobs_run(&config, &r->jobs, f);
}

static int open_mover(struct roles *r, struct rpc_server *server, struct fault *f)
{
	struct mover_config config = {settings_local_address(r->settings),
				      *r->admin,
				      host_mdts(r->host),
				      host_locate,
				      r->host,
				      r->data_key};
	int rc = mover_open(&config, &r->mover, f);

	explicit_bzero(&config.admin, sizeof(config.admin));
	if (rc == 0)
		rpc_server_offer(server, RPC_MOVER, mover_serve, r->mover);
	return rc;
}

int roles_open(const struct statedir *d, const struct settings *s, const struct key *admin,
	       struct engine *engine, struct rpc_server *server, struct roles *out, struct fault *f)
{
	*out = (struct roles){.engine = engine, .settings = s, .admin = admin};
	int rc = engine ? mgs_open(engine, admin, &out->mgs, f) : 0;

	end_manager(out); /* that one has only checked the file system and the key */
	if (rc == 0)
		rc = gatekeeper_open(d, admin, &out->gatekeeper, f);
	if (rc == 0 && engine)
		rc = gatekeeper_read(out->gatekeeper, engine, f);
	if (rc == 0 && engine)
		rc = encryption_start(d, s->encrypt_key, admin, engine, &out->data_key, f);
	if (rc == 0 && s->targets > 0)
		rc = target_dirs_open(d, s, admin, &out->oss, f);
	/* Last, since taking an epoch is the first change, and the others may still refuse. */
	if (rc == 0 && engine)
		rc = open_metadata(out, server, f);
	if (rc == 0 && engine)
		rc = run_jobs(out, f);
	if (rc == 0 && engine)
		rc = open_mover(out, server, f);
	if (rc == 0 && out->oss)
		rpc_server_offer(server, RPC_OSS, oss_serve, out->oss);
	return rc == 0 && engine ? gatekeeper_start(out->gatekeeper, out, f) : rc;
}

void roles_wind_down(struct roles *r)
{
	replicator_halt(r->replicator);
	jobs_stop(r->jobs);
	r->jobs = NULL;
	if (r->host)
		host_wind_down(r->host);
	mover_halt(r->mover);
	if (r->host)
		host_withdraw(r->host);
}

void roles_close(struct roles *r)
{
	gatekeeper_stop(r->gatekeeper);
	jobs_stop(r->jobs);
	replicator_halt(r->replicator);
	mover_close(r->mover);
	host_close(r->host);
	replicator_free(r->replicator);
	oss_close(r->oss);
	cipher_free(r->data_key);
	gatekeeper_close(r->gatekeeper);
	if (r->engine)
		r->engine->ops->close(r->engine);
	*r = (struct roles){0};
}
