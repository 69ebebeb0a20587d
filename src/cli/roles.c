#include "cli/roles.h"

#include "base/mem.h"
#include "engine/journal.h"
#include "mds/mds.h"
#include "mgs/mgs.h"
#include "oss/oss.h"

#include <string.h>
#include <unistd.h>

static void current_map(void *mgs, struct cluster_map *out)
{
	mgs_map(mgs, out);
}

static int open_manager(const struct statedir *d, const struct key *admin, struct roles *r, struct fault *f)
{
	int rc = engine_lmdb_open(statedir_file(d, STATEDIR_MDT).path, false, &r->engine, f);

	if (rc == 0)
		rc = engine_journal_open(r->engine, statedir_file(d, STATEDIR_MDT).path, mgs_note_journal,
					 &r->engine, f);
	return rc < 0 ? rc : mgs_open(r->engine, admin, &r->mgs, f);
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

static int open_metadata(const struct settings *s, const struct key *admin, struct roles *r, struct fault *f)
{
	struct address local = settings_local_address(s);
	struct mds_config config = {
		.engine = r->engine,
		.admin = *admin,
		.root_uid = geteuid(),
		.root_gid = getegid(),
		.lease_term = s->lease_term,
		.cluster_map = current_map,
		.context = r->mgs,
	};

	memcpy(config.manager_host, local.host, sizeof(config.manager_host));
	return mds_open(&config, &r->mds, f);
}

int roles_open(const struct statedir *d, const struct settings *s, const struct key *admin,
	       struct rpc_server *server, struct roles *out, struct fault *f)
{
	int rc = 0;

	*out = (struct roles){0};
	if (!settings_storage_only(s))
		rc = open_manager(d, admin, out, f);
	if (rc == 0 && s->targets > 0)
		rc = open_storage(d, s->targets, admin, out, f);
	/* Last, since taking an epoch is the first change, and the others may still refuse. */
	if (rc == 0 && out->mgs)
		rc = open_metadata(s, admin, out, f);
	if (rc < 0)
		return rc;
	if (out->mgs) {
		rpc_server_offer(server, RPC_MGS, mgs_serve, out->mgs);
		rpc_server_offer(server, RPC_MDS, mds_serve, out->mds);
	}
	if (out->oss)
		rpc_server_offer(server, RPC_OSS, oss_serve, out->oss);
	return 0;
}

void roles_close(struct roles *r)
{
	mds_close(r->mds);
	oss_close(r->oss);
	mgs_close(r->mgs);
	if (r->engine)
		r->engine->ops->close(r->engine);
	*r = (struct roles){0};
}
