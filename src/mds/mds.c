/* An epoch's state is built from the engine, and thrown away whole if a commit fails. */
#include "mds/mds.h"

#include "mds/activity.h"
#include "mds/backups.h"
#include "mds/caps.h"
#include "mds/check.h"
#include "mds/collector.h"
#include "mds/commit.h"
#include "mds/envoys.h"
#include "mds/joint.h"
#include "mds/leaps.h"
#include "mds/lender.h"
#include "mds/news.h"
#include "mds/quotas.h"
#include "mds/replicas.h"
#include "mds/requests.h"
#include "mds/rows.h"
#include "mds/sessions.h"
#include "mds/sizes.h"
#include "mds/snapshots.h"
#include "mds/terms.h"
#include "mds/witness.h"
#include "rpc/targets.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define SYNC_PATIENCE (8 * SECOND)
#define UNCOMMITTED_MAX (16 * MIB)
#define OUTBOX_MAX (256 * MIB)

struct mds {
	struct mds_config config;
	struct lock lock; /* taken before an mdt's */
	struct mdt *current;
	unsigned users; /* connections that are using current */
};

static int format_mdt(struct mdt *m)
{
	struct stamp now = stamp_now();
	struct inode_record root = {.attr = {
					    .ino = INO_ROOT,
					    .parent = INO_ROOT,
					    .mode = S_IFDIR | 0755,
					    .nlink = 2,
					    .uid = m->config->root_uid,
					    .gid = m->config->root_gid,
					    .atime = now,
					    .mtime = now,
					    .ctime = now,
					    .btime = now,
				    }};
	struct record second = {.mdt.hash_key = random_u64()};

	/* The others were made with the file system. */
	if (m->index > 0 || (m->count > 1 && row_get(m, row_key1(TABLE_MDT, 1), &second) < 0))
		return -EIO;
	m->record = mdt_record_first(0, second.mdt.hash_key);
	mdt_record_save(m);
	return inode_row_replace(m, NULL, &root);
}

static int load_mdt(struct mdt *m)
{
	struct engine *engine = m->config->engine;
	struct row_key owner = row_key1(TABLE_OWNER, m->index);
	struct record row;
	struct mds_turn *turn = m->config->turn;
	int rc = turn ? 0 : store_open(engine, row_key_slice(&owner), &m->store);

	if (turn) {
		m->store = turn->store;
		turn->store = NULL;
	}
	if (rc < 0 || (rc = engine->ops->space(engine, &m->space.engine)) < 0 || (rc = witness_load(m)) < 0)
		return rc;
	m->serial = store_epoch(m->store) << 40;
	rc = row_get(m, row_key1(TABLE_MDT, m->index), &row);
	if (rc == 0) {
		m->record = row.mdt;
		leaps_take(m);
		rc = snapshots_load(m) ?: terms_load(m);
	} else if (rc == -ENOENT) {
		rc = format_mdt(m);
	}
	commit_step(m, rc);
	if (rc == 0) {
		quotas_load(m);
		caps_load(m);
	}
	if (rc == 0 && m->index == 0) {
		backups_load(m);
		replicas_announce(m);
	}
	return rc < 0 ? rc : sessions_load(m);
}

static void close_mdt(struct mdt *m)
{
	if (!m)
		return;
	if (m->index == 0 && m->config->turn && m->config->tell_replicator)
		m->config->tell_replicator(m->config->replicator, NULL);
	lock_take(&m->lock);
	if (m->committer && m->config->turn) {
		m->leaving = true;
		commit_want(m, store_open_group(m->store));
	}
	if (m->committer)
		commit_wait(m);
	commit_stop(m);
	envoys_shutdown(&m->borrowing);
	envoys_shutdown(&m->collecting);
	envoys_shutdown(&m->mending);
	lock_drop(&m->lock);
	targets_shutdown(m->targets);
	thread_join(m->committer);
	thread_join(m->collector);
	thread_join(m->ticker);
	thread_join(m->coordinator);
	sizes_join(m);
	check_free(m->check);
	backups_free(m);
	news_free(m);
	sessions_free(m);
	quotas_free(m);
	caps_free(m);
	terms_free(m);
	table_free(&m->objects);
	table_free(&m->leases);
	table_free(&m->recalls);
	store_close(m->store);
	targets_free(m->targets);
	collector_free(m);
	snapshots_free(m);
	activity_close(m);
	grant_signer_free(m->signer);
	buf_free(&m->scratch);
	buf_free(&m->orphaned);
	free(m->moved);
	cond_destroy(&m->joint_work);
	cond_destroy(&m->commit_work);
	cond_destroy(&m->commit_done);
	cond_destroy(&m->collect_work);
	cond_destroy(&m->tick);
	lock_destroy(&m->turnstile);
	lock_destroy(&m->lock);
	free(m);
}

static int open_mdt(const struct mds_config *config, struct mdt **out)
{
	struct mdt *m = mem_zalloc(sizeof(*m));

	m->config = config;
	m->index = config->index;
	m->count = MAX(config->count, 1);
	m->term = config->lease_term ? config->lease_term : MDS_DEFAULT_TERM;
	m->signer = grant_signer_new(&config->admin);
	m->targets = targets_new(&config->admin);
	m->space.frame_limit = FRAME_PAYLOAD_MAX;
	m->frees_noted = 1;
	lock_init(&m->lock);
	lock_init(&m->turnstile);
	cond_init(&m->commit_work);
	cond_init(&m->commit_done);
	cond_init(&m->collect_work);
	cond_init(&m->tick);
	cond_init(&m->joint_work);
	snapshots_init(m);
	activity_open(m);
	list_init(&m->joints);
	list_init(&m->sessions);
	list_init(&m->channels);
	list_init(&m->stalled);
	list_init(&m->after_grace);
	list_init(&m->runnable);
	int rc = load_mdt(m);

	if (rc < 0 || (rc = thread_start("mds-commit", commit_run, m, &m->committer)) < 0 ||
	    (rc = thread_start("mds-collect", collector_run, m, &m->collector)) < 0 ||
	    (rc = thread_start("mds-sessions", sessions_watch, m, &m->ticker)) < 0 ||
	    (m->index == 0 && (rc = thread_start("mds-joint", joint_run, m, &m->coordinator)) < 0)) {
		close_mdt(m);
		return rc;
	}
	*out = m;
	return 0;
}

int mds_open(const struct mds_config *config, struct mds **out, struct fault *f)
{
	struct mds *mds = mem_zalloc(sizeof(*mds));

	mds->config = *config;
	lock_init(&mds->lock);
	int rc = open_mdt(&mds->config, &mds->current);

	if (rc < 0) {
		mds_close(mds);
		return fault_set(f, rc, "cannot start the metadata server: %s; check %s", strerror(-rc),
				 config->turn ? "PostgreSQL" : "the disk that holds the MDT");
	}
	*out = mds;
	return 0;
}

void mds_close(struct mds *mds)
{
	if (!mds)
		return;
	close_mdt(mds->current);
	lock_destroy(&mds->lock);
	explicit_bzero(&mds->config.admin, sizeof(mds->config.admin));
	free(mds);
}

static bool has_stopped(struct mdt *m)
{
	lock_take(&m->lock);
	bool stopped = m->stopping;

	lock_drop(&m->lock);
	return stopped;
}

/* NULL while an epoch is ending or the next cannot begin; the client tries again. */
static struct mdt *enter(struct mds *mds)
{
	lock_take(&mds->lock);
	if (!mds->config.turn && mds->current && mds->users == 0 && has_stopped(mds->current)) {
		close_mdt(mds->current);
		mds->current = NULL;
	}
	if (!mds->current)
		(void)open_mdt(&mds->config, &mds->current);
	struct mdt *m = mds->current && !has_stopped(mds->current) ? mds->current : NULL;

	mds->users += m != NULL;
	lock_drop(&mds->lock);
	return m;
}

static void leave(struct mds *mds)
{
	lock_take(&mds->lock);
	mds->users--;
	lock_drop(&mds->lock);
}

static int tell_roster(struct mdt *m, struct channel *ch, uint64_t id)
{
	struct buf body = {0};

	sessions_roster(m, &body);
	channel_post(m, ch, (struct rpc_header){.op = MDS_ROSTER, .id = id}, &body, 0);
	return 0;
}

static void await_turn(struct mdt *m, struct channel *ch)
{
	ch->queued = true;
	lock_take(&m->turnstile);
	lock_take(&m->lock);
	lock_drop(&m->turnstile);
	ch->queued = false;
}

static void converse(struct mdt *m, struct channel *ch)
{
	struct buf body = {0};
	struct rpc_header h;

	for (int rc = 0; rc == 0 && !m->stopping && ch->outbox_bytes < OUTBOX_MAX;) {
		bool open = ch->session;

		lock_drop(&m->lock);
		rc = rpc_recv(ch->conn, open ? NEVER : 30 * SECOND, &h, &body);
		if (open && rc == 0)
			await_turn(m, ch);
		else
			lock_take(&m->lock);
		if (rc == 0 && !m->stopping && store_open_bytes(m->store) > UNCOMMITTED_MAX)
			commit_wait(m);
		if (rc < 0 || m->stopping)
			break;
		ch->serving = true;
		if (h.op == MDS_ROSTER && !ch->session && !h.bulk_len)
			rc = tell_roster(m, ch, h.id);
		else if (h.op == MDS_LOAN && !ch->session)
			rc = lender_converse(m, ch->conn, &h, &body);
		else
			rc = requests_receive(m, ch, &h, &body);
		ch->serving = false;
		channel_flush(m, ch);
	}
	buf_free(&body);
}

void mds_serve(void *context, struct rpc_conn *c)
{
	struct mds *mds = context;
	struct mdt *m = enter(mds);
	struct channel *ch;

	if (!m)
		return;
	lock_take(&m->lock);
	if (channel_open(m, c, &ch) == 0) {
		converse(m, ch);
		if (ch->session)
			session_detach(m, ch->session);
		if (!m->stopping)
			requests_run(m);
		channel_close(m, ch);
	}
	lock_drop(&m->lock);
	leave(mds);
}

static void await_in_mdt(struct mds *mds, void (*await)(struct mdt *m, int64_t deadline), int64_t deadline)
{
	struct mdt *m = enter(mds);

	if (!m)
		return;
	lock_take(&m->lock);
	await(m, deadline);
	lock_drop(&m->lock);
	leave(mds);
}

void mds_sync_clients(struct mds *m)
{
	await_in_mdt(m, sessions_sync, clock_now() + SYNC_PATIENCE);
}

void mds_withdraw(struct mds *m, int64_t deadline)
{
	await_in_mdt(m, joint_withdraw, deadline);
}
