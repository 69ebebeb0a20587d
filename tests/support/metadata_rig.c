#include "support/metadata_rig.h"

#include "base/mem.h"
#include "support/scratch.h"
#include "support/unit.h"

static void current_map(void *mgs, struct cluster_map *out)
{
	mgs_map(mgs, out);
}

static void count_and_serve(void *context, struct rpc_conn *c)
{
	struct metadata_rig *r = context;

	r->connections++;
	mds_serve(r->mds, c);
}

struct metadata_rig *metadata_rig_new(void)
{
	struct metadata_rig *r = mem_zalloc(sizeof(*r));
	struct fault f;

	r->dir = scratch_new();
	r->config = (struct mds_config){.manager_host = "127.0.0.1", .cluster_map = current_map};
	key_generate("test", &r->config.admin);
	assert_int_equal(engine_lmdb_open(r->dir, true, &r->config.engine, &f), 0);
	r->real_ops = r->config.engine->ops;
	r->ops = *r->real_ops;
	r->config.engine->ops = &r->ops;
	return r;
}

void metadata_rig_serve(struct metadata_rig *r)
{
	struct fault f;

	assert_int_equal(mgs_format(r->config.engine, &r->config.admin, 1, &f), 0);
	assert_int_equal(mgs_open(r->config.engine, &r->config.admin, &r->mgs, &f), 0);
	r->config.context = r->mgs;
	assert_int_equal(mds_open(&r->config, &r->mds, &f), 0);
	assert_int_equal(rpc_server_bind(&(struct address){.host = "127.0.0.1"}, &r->rpc, &f), 0);
	rpc_server_offer(r->rpc, RPC_MGS, mgs_serve, r->mgs);
	rpc_server_offer(r->rpc, RPC_MDS, count_and_serve, r);
	assert_int_equal(rpc_server_start(r->rpc, &r->config.admin), 0);
}

struct client *metadata_rig_client(struct metadata_rig *r)
{
	struct client_config joining = {.servers = {{.host = "127.0.0.1", .port = rpc_server_port(r->rpc)}},
					.server_count = 1,
					.key = r->config.admin};
	struct client *c;
	struct fault f;

	assert_int_equal(client_open(&joining, &c, &f), 0);
	return c;
}

void metadata_rig_stop(struct metadata_rig *r)
{
	rpc_server_stop(r->rpc);
	mds_close(r->mds);
	mgs_close(r->mgs);
	r->ops.close(r->config.engine);
	scratch_free(r->dir);
	free(r);
}
