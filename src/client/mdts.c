#include "client/mdts.h"

#include "client/calls.h"
#include "client/inodes.h"
#include "client/log.h"
#include "client/lookup.h"

#include <errno.h>

#define MIGRATE_TRIES 3

static int take_ino(struct session *s, uint64_t *out)
{
	while (s->next_ino == s->end_ino) {
		struct mds_reply reply;
		int rc = call_simple(s->client, MDS_INOS, &(struct mds_request){.ino = mdt_base(s->mdt)},
				     &reply);

		if (rc < 0)
			return rc;
		s->next_ino = reply.first_ino;
		s->end_ino = reply.first_ino + INOS_PER_GRANT;
	}
	*out = s->next_ino++;
	return 0;
}

int mdts_number(struct client *c, const struct inode *dir, uint32_t mode, uint64_t *out)
{
	unsigned mdt = mdt_for(c, ino_of(dir));

	if (S_ISDIR(mode) && c->mdts > 1) {
		int wanted = attr_subdirectory_mdt(&dir->attr);

		mdt = (wanted < 0 ? c->next_spread++ : (unsigned)wanted) % c->mdts;
	}
	return take_ino(&c->sessions[mdt], out);
}

int mdts_change(struct client *c, const struct change *change)
{
	struct mds_request args = {.change = *change, .token = random_u64() | 1};
	int rc = log_wait_changes(c, c->sessions); /* so that no crash keeps it and loses what came before */

	if (rc < 0)
		return rc;
	struct call *call = call_new(c, MDS_JOINT, &args);

	call->token = change->kind == CHANGE_MIGRATE ? 0 : args.token;
	rc = call_run(c, call, NEVER);
	call_free(c, call);
	return rc;
}

bool mdts_front_is_changing(struct client *c, uint64_t token)
{
	if (!token)
		return false;
	LIST_EACH(call, &c->sessions->calls, struct call, link)
		if (call->token == token)
			return !call->abandoned;
	return false;
}

static int migrate(struct client *c, struct inode *dir, struct slice name, unsigned mdt, uint32_t uid)
{
	struct change change = {
		.kind = CHANGE_MIGRATE, .when = stamp_now(), .dir = ino_of(dir), .name = name};
	struct inode *found = NULL;
	int rc = lookup_name(c, dir, name, &found);

	if (rc < 0 || !found)
		return rc < 0 ? rc : -ENOENT;
	change.ino = ino_of(found);
	/* A kernel would take it for another, and no server knows whether it is open. */
	rc = S_ISFIFO(found->attr.mode) || S_ISSOCK(found->attr.mode) ? -ESPIPE
	     : uid == 0 || uid == found->attr.uid		      ? 0
								      : -EPERM;
	inode_unpin(c, found);
	if (mdt_for(c, change.ino) == mdt)
		return 0;
	if (rc < 0)
		return rc;
	rc = take_ino(&c->sessions[mdt], &change.created.attr.ino);
	return rc < 0 ? rc : mdts_change(c, &change);
}

int client_migrate(struct client *c, uint64_t dir, struct slice name, unsigned mdt, uint32_t uid)
{
	struct inode *parent;

	if (c->config.read_only || mdt >= c->mdts)
		return c->config.read_only ? -EROFS : -ENXIO;
	lock_take(&c->lock);
	int rc = lookup_referenced(c, dir, &parent);

	if (rc == 0 && !is_dir(parent))
		rc = -ENOTDIR;
	/* The name may be given to another inode meanwhile. */
	for (int tries = 0; tries < MIGRATE_TRIES && rc == (tries ? -ESTALE : 0); tries++)
		rc = migrate(c, parent, name, mdt, uid);
	inode_unpin(c, parent);
	lock_drop(&c->lock);
	return rc;
}
