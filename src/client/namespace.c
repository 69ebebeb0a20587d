/*
 * Creating, linking, removing and renaming. A change goes in the log, and is done at once, if we own
 * everything that it touches; otherwise the server makes it.
 */
#include "client/adding.h"
#include "client/calls.h"
#include "client/extents.h"
#include "client/front.h"
#include "client/inodes.h"
#include "client/ledger.h"
#include "client/log.h"
#include "client/lookup.h"
#include "client/mdts.h"
#include "client/memory.h"
#include "client/names.h"
#include "client/placement.h"
#include "client/quota.h"
#include "client/reporting.h"
#include "client/runs.h"
#include "client/summons.h"
#include "client/terms.h"
#include "client/wait.h"
#include "client/whereabouts.h"
#include "client/xattrs.h"
#include "format/xattr.h"

#include <errno.h>
#include <stdio.h>

/* The inodes are pinned, or NULL. */
struct operation {
	struct change change;
	struct inode *dir, *to_dir, *subject, *victim;
	bool has_turn;
	struct charge charge; /* reserved */
};

static bool in_flux(const struct inode *dir)
{
	return dir && (dir->naming || dir->requests);
}

static void set_turn(struct operation *op, bool has_turn)
{
	op->has_turn = op->dir->naming = has_turn;
	if (op->to_dir)
		op->to_dir->naming = has_turn;
}

/*
 * May wait. A request goes by name. Behind another of ours, it could take a file other than the one that we
 * looked up out of the directory's lease, while we went on logging changes to that. A kernel's own lock
 * prevents this, except behind the request of a caller that was killed.
 */
static int await_naming(struct client *c, struct operation *op)
{
	int rc = 0;

	c->namers++;
	while (rc == 0 && (in_flux(op->dir) || in_flux(op->to_dir)))
		rc = wait_progress(c);
	c->namers--;
	if (rc == 0)
		set_turn(op, true);
	return rc;
}

static int begin(struct client *c, struct operation *op)
{
	const struct change *change = &op->change;
	int rc = c->config.read_only ? -EROFS : name_check(change->name);

	if (rc == 0 && change->to_dir)
		rc = name_check(change->to_name);
	memory_wait(c);
	reporting_sign(c, &op->change);
	if (rc == 0)
		rc = lookup_referenced(c, change->dir, &op->dir);
	if (rc == 0 && change->to_dir)
		rc = lookup_referenced(c, change->to_dir, &op->to_dir);
	if (rc == 0)
		rc = log_wait_room(c);
	return rc != 0 ? rc : await_naming(c, op);
}

static int end(struct client *c, struct operation *op, int rc)
{
	if (op->has_turn)
		set_turn(op, false);
	if (c->namers)
		note_progress(c);
	inode_unpin(c, op->subject);
	inode_unpin(c, op->victim);
	inode_unpin(c, op->to_dir);
	inode_unpin(c, op->dir);
	lock_drop(&c->lock);
	return rc;
}

/* If the reply had to be asked for again, another client may have removed the new inode by then. */
static struct inode *made_by(struct client *c, const struct operation *op)
{
	struct inode_record made = op->change.created;
	struct inode *inode = inode_get(c, made.attr.ino);

	if (inode->attr.mode)
		return inode;
	inode->attr = made.attr;
	inode->attr.parent = ino_of(op->dir);
	inode->attr.size = made.extra.len;
	inode->attr.nlink = 0;
	inode->attr.atime = inode->attr.mtime = inode->attr.ctime = inode->attr.btime = op->change.when;
	inode_set_extra(c, inode, made.extra);
	return inode;
}

/* The front drops the attributes of what it found at those names, which another client may have replaced. */
static void revoke_affected(struct client *c, const struct operation *op, struct slice updates)
{
	for (struct wire w = wire_reader(updates); wire_more(&w);) {
		struct update u = {0};

		wire_update(&w, &u);
		struct inode *inode = u.kind == UPDATE_GONE		    ? inode_find(c, u.ino)
				      : u.kind == UPDATE_INODE && u.changed ? inode_find(c, u.inode.attr.ino)
									    : NULL;

		if (!inode || inode == op->dir || inode == op->to_dir ||
		    clock_now() > inode->attr_until + FRONT_MARGIN)
			continue;
		front_revoke_attr(c, inode_pin(inode));
		inode_unpin(c, inode);
	}
}

/* As far as we know. The MDT says -EXDEV if it knows better. */
static bool concerns_one_mdt(const struct client *c, const struct operation *op)
{
	const uint64_t others[] = {op->change.to_dir, op->change.created.attr.ino,
				   op->subject ? ino_of(op->subject) : 0,
				   op->victim ? ino_of(op->victim) : 0};

	for (size_t i = 0; i < COUNT_OF(others); i++)
		if (others[i] && mdt_for(c, others[i]) != mdt_for(c, ino_of(op->dir)))
			return false;
	return true;
}

static int request_jointly(struct client *c, struct operation *op)
{
	int rc = mdts_change(c, &op->change);

	if (rc < 0)
		return rc;
	if (op->change.kind == CHANGE_CREATE) {
		op->subject = inode_pin(inode_get(c, op->change.created.attr.ino));
		rc = lookup_attr(c, op->subject, NEVER);
		made_by(c, op);
		return rc == -ENOENT || rc == -ESTALE ? 0 : rc;
	}
	/* It is done, whatever becomes of these. The front keeps a name that is known to be right. */
	struct inode *there = NULL;

	if (op->subject)
		(void)lookup_attr(c, op->subject, NEVER);
	if (op->change.flags & CHANGE_CARRIES)
		(void)lookup_name(c, op->to_dir, op->change.to_name, &there);
	inode_unpin(c, there);
	return 0;
}

static int request_of_one(struct client *c, struct operation *op)
{
	struct inode *involved[] = {op->dir, op->to_dir, op->subject, op->victim};
	struct mds_request args = {.change = op->change};

	/* Only the first MDT knows the default. */
	if (S_ISREG(args.change.created.attr.mode) && mdt_for(c, ino_of(op->dir)))
		args.change.created.extra = buf_slice(&c->root_layout);
	/* Or the server would recall it. */
	if (op->victim && is_dir(op->victim) && (op->victim->leases & LEASE_OWN) && names_none(op->victim))
		inode_release(c, op->victim, LEASE_WRITE);
	struct call *call = call_new(c, MDS_CHANGE, &args);

	for (int i = 0; i < CHANGE_INODES_MAX; i++) {
		/* The change may take a file out of the directory through which we own it. */
		if (involved[i] && inode_has_writes(involved[i]))
			inode_claim(c, involved[i]);
		call_involve(c, call, involved[i]);
	}
	/* If the reply is lost with the server, nothing else would keep an open file in being. */
	if (op->victim)
		inode_hold(c, op->victim);
	int rc = call_run(c, call, NEVER);

	if (rc == 0 && op->change.kind == CHANGE_CREATE)
		op->subject = inode_pin(made_by(c, op));
	if (rc == 0 && (op->change.kind == CHANGE_REMOVE || op->change.kind == CHANGE_RENAME))
		revoke_affected(c, op, call->reply.updates);
	call_free(c, call);
	return rc;
}

static int request_once(struct client *c, struct operation *op)
{
	op->change.when = stamp_now();
	op->dir->we_changed = clock_now();
	if (op->to_dir)
		op->to_dir->we_changed = clock_now();
	adding_give_way(c, op->dir);
	adding_give_way(c, op->to_dir);
	int rc = concerns_one_mdt(c, op) ? request_of_one(c, op) : -EXDEV;

	return rc == -EXDEV ? request_jointly(c, op) : rc;
}

/* Has every directory that it concerns imported, if the server finds one that is not. */
static int request(struct client *c, struct operation *op)
{
	const uint64_t dirs[] = {op->change.dir, op->change.to_dir,
				 op->victim && is_dir(op->victim) ? ino_of(op->victim) : 0};
	int rc = request_once(c, op);

	if (rc != -EINPROGRESS)
		return rc;
	for (size_t i = 0; i < COUNT_OF(dirs); i++)
		if (dirs[i] && (rc = summon_names(c, dirs[i], (struct slice){0})) < 0)
			return rc;
	rc = request_once(c, op);
	return rc == -EINPROGRESS ? -ESTALE
				  : rc; /* another has taken the name: the front looks it up again */
}

/* A name must not outlast a crash unless what was logged before it does, and each MDT commits by itself. */
static int wait_for_other_logs(struct client *c, const struct operation *op)
{
	return c->mdts == 1 ? 0 : log_wait_changes(c, session_for(c, ino_of(op->dir)));
}

static void log_operation(struct client *c, struct operation *op)
{
	struct inode *touched[] = {op->dir, op->to_dir, op->subject, op->victim};
	uint64_t position = log_add(c, NULL, &op->change);

	name_get(c, op->dir, op->change.name)->logged = position;
	if (op->to_dir)
		name_get(c, op->to_dir, op->change.to_name)->logged = position;
	for (int i = 0; i < CHANGE_INODES_MAX; i++) {
		if (!touched[i])
			continue;
		touched[i]->logged = touched[i]->edited = position;
		ledger_note_change(c, touched[i]);
	}
}

/* Whether we own dir, and still know that name there is inode, or missing if that is NULL. */
static bool ours(struct client *c, struct inode *dir, struct slice name, const struct inode *inode)
{
	struct entry_record entry;

	return is_dir(dir) && inode_owned(dir) && name_resolve(c, dir, name, &entry) &&
	       entry.ino == (inode ? ino_of(inode) : 0) && clock_now() < c->valid_until;
}

static bool ours_to_unlink(const struct inode *inode)
{
	return inode_owned(inode) && !inode->requests && !inode->recalling && inode->attr.parent &&
	       !(inode->attr.flags & ATTR_LINK_ROOT);
}

static void add_name(struct client *c, struct inode *dir, struct slice name, const struct inode *inode,
		     struct stamp when)
{
	name_set(c, dir, name, (struct entry_record){ino_of(inode), inode->attr.mode & S_IFMT});
	attr_count_entry(&dir->attr, inode->attr.mode, 1, when);
}

static void erase_name(struct client *c, struct inode *dir, struct slice name, const struct inode *inode,
		       struct stamp when)
{
	name_set(c, dir, name, (struct entry_record){0});
	attr_count_entry(&dir->attr, inode->attr.mode, -1, when);
}

static void drop_link(struct client *c, struct inode *victim, struct stamp when)
{
	attr_drop_link(&victim->attr, when);
	if (is_dir(victim)) {
		inode_gone(c, victim);
		return;
	}
	victim->leases |= LEASE_READ | LEASE_OWN; /* as the server grants when it applies this */
	inode_validate(victim, NULL);
}

static void create_here(struct client *c, struct operation *op)
{
	struct change *change = &op->change;
	struct inode_record dir = {op->dir->attr, buf_slice(&op->dir->extra)};
	struct inode *inode = inode_pin(inode_get(c, change->created.attr.ino));
	struct buf xattrs = {0};

	change->when = stamp_now();
	inode_record_begin(&change->created, &dir, buf_slice(&c->root_layout), change->when);
	xattrs_inherit(buf_slice(&op->dir->xattrs), &change->created.attr, change->umask, &xattrs);
	xattrs_keep(c, inode, &xattrs);
	inode->attr = change->created.attr;
	inode_set_extra(c, inode, change->created.extra);
	inode_validate(inode, is_dir(inode) ? NULL : op->dir);
	if (is_dir(inode)) {
		inode->leases = LEASE_READ | LEASE_OWN;
		inode->listed = COOKIE_END;
	} else if (S_ISREG(inode->attr.mode)) {
		extents_put_hole(c, &inode->map, 0, FILE_SIZE_MAX);
	}
	add_name(c, op->dir, change->name, inode,
		 change->flags & CHANGE_SHARED ? stamp_after(op->dir->attr.ctime, change->when)
					       : change->when);
	op->subject = inode;
	log_operation(c, op);
}

/* In a directory that we do not own. */
static int add_file(struct client *c, struct operation *op)
{
	adding_note_create(c, op->dir);
	if (!adding_take_name(c, op->dir, op->change.name))
		return request(c, op);
	op->change.flags |= CHANGE_SHARED;
	create_here(c, op);
	op->subject->leases = LEASE_OWN; /* as the server grants when it applies this */
	op->dir->we_changed = clock_now();
	inode_mark_busy(c, op->subject);
	return 0;
}

static bool default_acl_known(const struct inode *dir)
{
	return !(dir->attr.flags & ATTR_DEFAULT_ACL) || xattrs_known(dir);
}

/* May wait: reserves a file for those who will own the new inode. */
static int charge_creation(struct client *c, struct operation *op)
{
	const struct attr *a = &op->change.created.attr, *dir = &op->dir->attr;
	struct charge charge = {.amount[QUOTA_FILES] = 1};

	for (;;) {
		charge.owners = (struct quota_owners){
			{a->uid, dir->mode & S_ISGID ? dir->gid : a->gid, project_handed_down(dir)}};
		if (quota_covers(c, &charge))
			break;
		int rc = quota_obtain(c, &charge);

		if (rc < 0)
			return rc;
	}
	op->charge = charge;
	quota_reserve(c, &op->charge);
	return 0;
}

static int create(struct client *c, struct operation *op)
{
	struct attr *a = &op->change.created.attr;
	struct slice target = op->change.created.extra;
	int rc = target.len > SYMLINK_MAX ? -ENAMETOOLONG : 0;

	if (!mode_valid(a->mode) || S_ISLNK(a->mode) != (target.len > 0))
		return -EINVAL;
	if (rc < 0 || (rc = mdts_number(c, op->dir, a->mode, &a->ino)) < 0 ||
	    (quota_applies(c) && (rc = charge_creation(c, op)) < 0))
		return rc;
	a->seed = (uint32_t)a->ino << 16 | placement_pack_target(c);
	if (inode_owned(op->dir) && !default_acl_known(op->dir) && (rc = xattrs_fetch(c, op->dir)) < 0)
		return rc;
	if (inode_owned(op->dir) && (rc = lookup_name(c, op->dir, op->change.name, &op->victim)) < 0)
		return rc;
	if (op->victim)
		return -EEXIST;
	if (c->terms.squash.mode && actor_may_create(TERMS_ACTOR(c), &op->dir->attr, a) < 0)
		return request(c, op);
	if (!ours(c, op->dir, op->change.name, NULL) || !default_acl_known(op->dir) ||
	    !concerns_one_mdt(c, op))
		return S_ISREG(a->mode) ? add_file(c, op) : request(c, op);
	create_here(c, op);
	return 0;
}

int client_create(struct client *c, uint64_t dir, struct slice name, const struct client_new *what,
		  struct client_entry *out)
{
	struct operation op = {.change = {.kind = CHANGE_CREATE, .dir = dir, .name = name}};

	op.change.created.attr =
		(struct attr){.mode = what->mode, .uid = what->uid, .gid = what->gid, .rdev = what->rdev};
	op.change.created.extra = what->target;
	op.change.flags = what->umask ? CHANGE_MASKED : 0;
	op.change.umask = what->umask;
	lock_take(&c->lock);
	int rc = begin(c, &op);

	if (rc == 0 && (rc = create(c, &op)) == 0) {
		front_hand_name(c, op.dir, name, op.subject, out);
		whereabouts_note(c, op.subject, op.dir, name);
	}
	/* Even after an error, since a request that was given up may yet be carried out. */
	if (op.charge.amount[QUOTA_FILES])
		quota_spend(c, &op.charge);
	return end(c, &op, rc);
}

/* A new name would publish something that lacks what was written. Each loss fails one attempt. */
static int report_losses(const struct operation *op)
{
	int below = op->subject->lost_below;
	int own = inode_report_loss(op->subject), beside = inode_report_loss(op->dir);

	op->subject->lost_below = 0;
	ledger_note_reported(op->subject);
	return own ? own : beside ? beside : below;
}

int client_link(struct client *c, uint64_t ino, uint64_t dir, struct slice name, struct client_entry *out)
{
	struct operation op = {.change = {.kind = CHANGE_LINK, .ino = ino, .dir = dir, .name = name}};

	lock_take(&c->lock);
	int rc = begin(c, &op);

	if (rc == 0 && (rc = lookup_referenced(c, ino, &op.subject)) == 0 && !is_dir(op.subject) &&
	    !c->config.crosses_projects && !project_allows(&op.subject->attr, NULL, &op.dir->attr))
		rc = -EXDEV;
	/* Linking is another way to publish a finished file. */
	if (rc == 0 && (rc = runs_flush(c, op.subject, RUNS_LOGGED)) == 0 &&
	    (rc = wait_for_other_logs(c, &op)) == 0 && (rc = report_losses(&op)) == 0 &&
	    (rc = request(c, &op)) == 0) {
		front_hand_name(c, op.dir, name, op.subject, out);
		front_withhold_attr(out);
	}
	return end(c, &op, rc);
}

static int remove_name(struct client *c, struct operation *op, bool as_dir)
{
	struct change *change = &op->change;
	int rc = lookup_name(c, op->dir, change->name, &op->victim);

	if (rc < 0 || !op->victim)
		return rc < 0 ? rc : -ENOENT;
	if (is_dir(op->victim) != as_dir)
		return as_dir ? -ENOTDIR : -EISDIR;
	if (!ours(c, op->dir, change->name, op->victim) || !ours_to_unlink(op->victim) ||
	    (as_dir && !names_none(op->victim)) || !concerns_one_mdt(c, op) ||
	    (c->terms.squash.mode && actor_may_unlink(TERMS_ACTOR(c), &op->dir->attr, &op->victim->attr) < 0))
		return request(c, op);
	change->when = stamp_now();
	log_operation(c, op);
	erase_name(c, op->dir, change->name, op->victim, change->when);
	drop_link(c, op->victim, change->when);
	return 0;
}

int client_remove(struct client *c, uint64_t dir, struct slice name, bool as_dir)
{
	struct operation op = {.change = {.kind = CHANGE_REMOVE,
					  .flags = as_dir ? CHANGE_IS_DIR : 0,
					  .dir = dir,
					  .name = name}};

	lock_take(&c->lock);
	int rc = begin(c, &op);

	return end(c, &op, rc < 0 ? rc : remove_name(c, &op, as_dir));
}

static bool can_rename_here(struct client *c, const struct operation *op)
{
	const struct change *change = &op->change;

	if (is_dir(op->subject) || !ours_to_unlink(op->subject) || (change->flags & CHANGE_EXCHANGE) ||
	    !concerns_one_mdt(c, op))
		return false;
	if (op->victim && (op->victim == op->subject || is_dir(op->victim) || !ours_to_unlink(op->victim) ||
			   (change->flags & CHANGE_NOREPLACE)))
		return false;
	if (c->terms.squash.mode &&
	    actor_may_rename(TERMS_ACTOR(c), &op->dir->attr, &op->subject->attr, &op->to_dir->attr,
			     op->victim ? &op->victim->attr : NULL, false) < 0)
		return false;
	return ours(c, op->dir, change->name, op->subject) &&
	       ours(c, op->to_dir, change->to_name, op->victim);
}

static void rename_here(struct client *c, struct operation *op)
{
	struct change *change = &op->change;

	change->when = stamp_now();
	log_operation(c, op);
	erase_name(c, op->dir, change->name, op->subject, change->when);
	if (op->victim)
		drop_link(c, op->victim, change->when);
	add_name(c, op->to_dir, change->to_name, op->subject, change->when);
	attr_move(&op->subject->attr, change->to_dir, change->when);
	inode_validate(op->subject, op->to_dir);
}

/* The front moves its entry to the other name with the timeout that it has. Returns whether that is live. */
static bool carry_timeout(struct client *c, struct inode *from, struct slice name, struct inode *to,
			  struct slice to_name)
{
	const struct name *old = name_find(c, from, name);
	int64_t until = old ? old->front_until : 0;
	struct name *moved = name_get(c, to, to_name);

	/* It must differ from before, or a notice that has just ended would be taken to cover it. */
	if (until)
		moved->front_until = MAX(moved->front_until + 1, until);
	to->handed = clock_now();
	return until && to->handed < until + FRONT_MARGIN;
}

/* An answer that had to be repeated may show that another client has already replaced what was moved. */
static void check_carried(struct client *c, struct inode *dir, struct slice name, const struct inode *moved)
{
	const struct name *n = name_find(c, dir, name);

	if (n && (!n->known || (moved && n->entry.ino != ino_of(moved))) &&
	    clock_now() < n->front_until + FRONT_MARGIN)
		front_revoke_name_later(c, dir, name);
}

static int rename_entry(struct client *c, struct operation *op)
{
	const struct change *change = &op->change;
	bool exchange = change->flags & CHANGE_EXCHANGE;
	int rc = runs_flush_closed(c, 0);

	if (rc < 0 || (rc = lookup_name(c, op->dir, change->name, &op->subject)) < 0 || !op->subject)
		return rc < 0 ? rc : -ENOENT;
	if ((rc = runs_flush(c, op->subject, RUNS_LOGGED)) < 0 ||
	    (rc = lookup_name(c, op->to_dir, change->to_name, &op->victim)) < 0)
		return rc;
	if ((!c->config.crosses_projects &&
	     !project_allows(&op->subject->attr, &op->dir->attr, &op->to_dir->attr)) ||
	    (exchange && op->victim && !project_allows(&op->victim->attr, &op->to_dir->attr, &op->dir->attr)))
		return -EXDEV;
	if ((rc = wait_for_other_logs(c, op)) < 0 || (rc = report_losses(op)) < 0)
		return rc;
	bool carries = carry_timeout(c, op->dir, change->name, op->to_dir, change->to_name);

	if (exchange)
		carries |= carry_timeout(c, op->to_dir, change->to_name, op->dir, change->name);
	if (can_rename_here(c, op)) {
		rename_here(c, op);
		return 0;
	}
	op->change.flags |= carries ? CHANGE_CARRIES : 0;
	rc = request(c, op);
	check_carried(c, op->to_dir, change->to_name, rc == 0 ? op->subject : NULL);
	if (exchange)
		check_carried(c, op->dir, change->name, rc == 0 ? op->victim : NULL);
	return rc;
}

int client_rename(struct client *c, uint64_t dir, struct slice name, uint64_t to_dir, struct slice to_name,
		  unsigned flags)
{
	struct operation op = {.change = {.kind = CHANGE_RENAME,
					  .dir = dir,
					  .name = name,
					  .to_dir = to_dir,
					  .to_name = to_name}};

	if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
		return -EINVAL;
	op.change.flags = flags == RENAME_NOREPLACE ? CHANGE_NOREPLACE : flags ? CHANGE_EXCHANGE : 0;
	lock_take(&c->lock);
	int rc = begin(c, &op);

	if (rc == 0 && (rc = rename_entry(c, &op)) == 0) {
		ledger_note_inode(c, op.subject);
		whereabouts_note(c, op.subject, op.to_dir, to_name);
		if (flags == RENAME_EXCHANGE)
			whereabouts_note(c, op.victim, op.dir, name);
	}
	return end(c, &op, rc);
}
