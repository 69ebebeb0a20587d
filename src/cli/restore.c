/* Everything is checked before anything is changed, and a restore that was cut short can be run again. */
#include "base/file.h"
#include "base/sys.h"
#include "cli/cli.h"
#include "cli/engines.h"
#include "cli/loading.h"
#include "cli/report.h"
#include "cli/stopped.h"
#include "mgs/mgs.h"
#include "mgs/rows.h"
#include "mount/path.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define MDT_DRAFT STATEDIR_MDT ".new"
#define MDT_FORMER STATEDIR_MDT ".old"

enum { DIR = CLI_FIRST_OWN_OPTION, ENGINE, KEYFILE, FORCE };

static const char help[] =
	"Usage: sheen restore FILE [--dir DIR] [--engine URL] [--keyfile FILE] [--force] [--json]\n"
	"\n"
	"Replaces a file system's metadata with a backup's. Stop every metadata server first. The targets\n"
	"must still be there, since a backup holds no data but that of the smallest writes.\n"
	"\n"
	"  --dir DIR       a metadata server's directory\n"
	"  --engine URL    where the metadata is from now on: lmdb, or postgresql://USER@HOST/DB\n"
	"  --keyfile FILE  if the directory is lost: a copy of its admin.key, to make DIR anew with\n"
	"  --force         discard whatever has changed since the backup\n"
	"\n"
	"Example, from LMDB to PostgreSQL:\n"
	"  sheen down && sheen backup --dir /var/lib/sheen all.sheen\n"
	"  sheen restore all.sheen --engine postgresql://sheen@db1,db2/sheen && sheen up\n";

struct restore {
	struct server_flags flags;
	bool force, json;
	struct backup_file file;
	struct stopped stopped;
	struct settings after;
	struct since since;
	struct fault unknown; /* why since is not known */
	int made_dirs;
	bool created;
};

static int check_key(const struct restore *r, const struct key *key, struct fault *f)
{
	if (memcmp(key->fs_id, r->file.head.fs_id, FS_ID_SIZE) != 0)
		return fault_set(f, -EKEYREJECTED,
				 "the backup is of another file system, named '%s'; check %s",
				 r->file.head.fs_name, r->flags.keyfile ? "--keyfile and --dir" : "--dir");
	return key->role == KEY_ADMIN
		       ? 0
		       : fault_set(f, -EPERM, "that is a client key; give a copy of admin.key");
}

/* Makes a directory for a manager and metadata server alone, unless there is one. */
static int create_directory(struct restore *r, struct fault *f)
{
	struct server_flags flags = {.given = {.name = true, .targets = true}};
	struct stopped *s = &r->stopped;
	struct settings found;
	int rc;

	if ((rc = key_load(r->flags.keyfile, &s->admin, f)) < 0 || (rc = check_key(r, &s->admin, f)) < 0 ||
	    (rc = statedir_locate(r->flags.dir, &s->dir, f)) < 0 ||
	    (rc = statedir_examine(&s->dir, &found, f)) < 0 || found.complete)
		return rc;
	memcpy(flags.values.name, s->admin.fs_name, sizeof(flags.values.name));
	if ((rc = settings_merge(&flags, &found, &s->settings, f)) < 0 ||
	    (rc = path_make_dirs(s->dir.path, 0700, f)) < 0)
		return rc;
	r->made_dirs = rc;
	if ((s->lock = statedir_lock(&s->dir, STATEDIR_SERVER_LOCK, f)) < 0)
		return s->lock;
	r->created = true;
	return statedir_create(&s->dir, &s->settings, &s->admin, f);
}

/* Not being able to read it is what backups are for. But it may not be in use. */
static int read_current(struct restore *r, struct fault *f)
{
	struct mgs *mgs = NULL;
	struct engine *e;
	int rc;

	if (r->created || engines_open(&r->stopped.dir, &r->stopped.settings, &e, &r->unknown) < 0)
		return 0;
	if ((rc = stopped_check_engine(e, &r->since.owner, &r->unknown)) == 0 &&
	    (rc = mgs_open(e, &r->stopped.admin, &mgs, &r->unknown)) == 0 &&
	    (rc = since_read(e, &r->file.head, &r->since)) < 0)
		fault_set(&r->unknown, rc, "%s", strerror(-rc));
	mgs_close(mgs);
	e->ops->close(e);
	if (rc < 0)
		since_free(&r->since);
	return rc == -EBUSY || rc == -EPROTONOSUPPORT ? fault_set(f, rc, "%s", r->unknown.text) : 0;
}

static int check_losses(const struct restore *r, struct fault *f)
{
	if (r->since.known && !r->since.pinned)
		return fault_set(f, -ENOENT,
				 "that backup has been deleted, and its data may be gone; use another");
	if (r->force || r->created || since_nothing(&r->since, &r->file.head))
		return 0;
	if (r->since.known)
		return fault_set(
			f, -EEXIST,
			"the file system has been served since that backup; give --force to discard what has "
			"changed, or make a new one with sheen backup --dir");
	return fault_set(f, -EEXIST,
			 "the present metadata cannot be read (%.500s); give --force to replace it",
			 r->unknown.text);
}

static int discard(const struct statedir *d, const char *name, struct fault *f)
{
	int rc = statedir_remove(d, name);

	return rc < 0 ? fault_set(f, rc, "cannot remove %s: %s", statedir_file(d, name).path, strerror(-rc))
		      : 0;
}

/* A missing one is no error. */
static int move_lmdb(const struct statedir *d, const char *from, const char *to, struct fault *f)
{
	if (access(statedir_file(d, from).path, F_OK) < 0 && errno == ENOENT)
		return 0;
	int rc = discard(d, to, f);

	if (rc < 0)
		return rc;
	rc = rename(statedir_file(d, from).path, statedir_file(d, to).path) < 0
		     ? -errno
		     : file_sync_dir(AT_FDCWD, d->path);
	return rc < 0 ? fault_set(f, rc, "cannot rename %s to %s: %s", statedir_file(d, from).path, to,
				  strerror(-rc))
		      : 0;
}

static int load_lmdb(struct restore *r, struct fault *f)
{
	const struct statedir *d = &r->stopped.dir;
	struct statedir_file draft = statedir_file(d, MDT_DRAFT);
	struct engine *e;
	int rc;

	if ((rc = discard(d, MDT_DRAFT, f)) < 0 || (rc = path_make_dirs(draft.path, 0700, f)) < 0)
		return rc;
	if ((rc = engine_lmdb_open(draft.path, true, &e, f)) == 0) {
		rc = loading_run(&r->file, &r->since, e, f);
		e->ops->close(e);
	}
	if (rc == 0 && !r->created)
		rc = move_lmdb(d, STATEDIR_MDT, MDT_FORMER, f);
	if (rc == 0)
		return move_lmdb(d, MDT_DRAFT, STATEDIR_MDT, f);
	(void)discard(d, MDT_DRAFT, NULL);
	return rc;
}

/* It may hold nothing, what a restore left, or this file system. */
static int check_database(const struct restore *r, struct engine *e, struct fault *f)
{
	struct store_owner owner;
	struct superblock sb;
	int rc = rows_load_superblock(e, &sb);

	if (rc == -ENOENT)
		return 0;
	if (rc == 0 && memcmp(sb.fs_id, r->file.head.fs_id, FS_ID_SIZE) != 0)
		return fault_set(f, -EEXIST,
				 "the database holds another file system, '%s'; give an empty one",
				 sb.fs_name);
	if (rc < 0)
		return fault_set(f, rc, "cannot tell what the database holds: %s; give an empty one",
				 strerror(-rc));
	if ((rc = stopped_check_engine(e, &owner, f)) < 0)
		return rc;
	if (!r->force && (owner.epoch != r->file.head.epoch || owner.batch != r->file.head.batch))
		return fault_set(f, -EEXIST,
				 "the database already holds this file system; give --force to replace it");
	return 0;
}

static int load_postgres(struct restore *r, struct fault *f)
{
	struct engine *e;
	int rc = engine_postgres_open(r->after.engine, true, &e, f);

	if (rc < 0)
		return rc;
	if ((rc = check_database(r, e, f)) == 0 && (rc = engine_postgres_empty(e)) < 0)
		fault_set(f, rc, "cannot empty the database: %s", strerror(-rc));
	if (rc == 0)
		rc = loading_run(&r->file, &r->since, e, f);
	e->ops->close(e);
	return rc < 0 ? rc : engines_save_url(&r->stopped.dir, &r->after, f);
}

/*
 * A server that went on with the old metadata would free the new one's data. Two URLs may name one
 * database, and the owner's row then no longer holds what it did, since the load has replaced it.
 */
static void retire_postgres(const struct restore *r)
{
	struct row_key key = row_key1(TABLE_OWNER, 0);
	struct engine_write writes[] = {{.key = slice_of(SUPERBLOCK_KEY), .erase = true},
					{.key = row_key_slice(&key), .erase = true}};
	struct buf owner = {0};
	struct engine *e;
	int rc = r->since.known ? engine_postgres_open(r->stopped.settings.engine, false, &e, NULL)
				: -ENOTCONN;

	if (rc == 0) {
		store_encode_owner(&r->since.owner, &owner);
		rc = e->ops->commit(e, &(struct engine_batch){writes[1].key, buf_slice(&owner), writes, 2});
		e->ops->close(e);
	}
	if (rc < 0 && rc != -ESTALE)
		cli_fail(0, "warning: start no server on the former database, should it come back");
	buf_free(&owner);
}

static int replace(struct restore *r, struct fault *f)
{
	const struct settings *before = &r->stopped.settings;
	const struct statedir *d = &r->stopped.dir;

	r->after = *before;
	if (r->flags.given.engine) {
		memcpy(r->after.engine, r->flags.values.engine, sizeof(r->after.engine));
		r->after.server_id = !r->after.engine[0] ? 0
				     : before->server_id ? before->server_id
							 : random_u64() >> 1 | 1;
	}
	r->after.founder = false;
	if (settings_shared(&r->after) && !r->after.engine[0])
		return fault_set(f, -EINVAL, "the directory has lost its URL; give it with --engine");
	int rc = settings_shared(&r->after) ? load_postgres(r, f) : load_lmdb(r, f);

	if (rc < 0 || (rc = statedir_save(d, &r->after, f)) < 0)
		return rc;
	if (settings_shared(before) && strcmp(before->engine, r->after.engine) != 0)
		retire_postgres(r);
	if (!settings_shared(&r->after))
		return discard(d, STATEDIR_ENGINE, f);
	return r->created ? discard(d, STATEDIR_MDT, f) : move_lmdb(d, STATEDIR_MDT, MDT_FORMER, f);
}

static int run(struct restore *r, const char *path, struct fault *f)
{
	int rc;

	if ((rc = backup_file_open(path, &r->file, f)) < 0 ||
	    (rc = backup_file_walk(&r->file, NULL, NULL, f)) < 0 ||
	    (r->flags.keyfile && (rc = create_directory(r, f)) < 0))
		return rc;
	if (!r->created && (rc = stopped_open(r->flags.dir, &r->stopped, f)) < 0)
		return rc == -ENOENT ? fault_set(f, rc, "%s, or give --keyfile to make it anew", f->text)
				     : rc;
	if ((rc = check_key(r, &r->stopped.admin, f)) < 0 || (rc = read_current(r, f)) < 0 ||
	    (rc = check_losses(r, f)) < 0)
		return rc;
	return replace(r, f);
}

static void print_outcome(const struct restore *r)
{
	bool shared = settings_shared(&r->after), whole = since_nothing(&r->since, &r->file.head);

	if (r->json) {
		report_print(json_pack("{so so ss sb}", "id",
				       json_sprintf("%012" PRIx64, r->file.head.pin.id), "rows",
				       report_count(r->file.rows), "engine", shared ? "postgresql" : "lmdb",
				       "rolled_back", !whole),
			     true);
		return;
	}
	printf("Restored %" PRIu64 " rows of '%s' to %s. Start it with sheen %s.\n", r->file.rows,
	       r->file.head.fs_name, shared ? "PostgreSQL" : "LMDB",
	       r->after.targets ? "up or sheen serve" : "serve");
	if (!whole)
		puts("Then sheen fsck --repair MOUNTPOINT checks it, and frees what was written after the backup.");
	printf("When the backup is no longer needed: sheen backup --delete %012" PRIx64 " MOUNTPOINT\n",
	       r->file.head.pin.id);
}

int cmd_restore(int argc, char **argv)
{
	static const struct option words[] = {{"dir", required_argument, NULL, DIR},
					      {"engine", required_argument, NULL, ENGINE},
					      {"keyfile", required_argument, NULL, KEYFILE},
					      {"force", no_argument, NULL, FORCE},
					      {"json", no_argument, NULL, CLI_JSON},
					      {"help", no_argument, NULL, 'h'},
					      {0}};
	struct restore r = {.stopped.lock = -1};
	struct fault f;

	for (int option; (option = cli_option(argc, argv, ":h", words, &f)) != -1;) {
		if (option == 'h')
			return cli_help(help);
		if (option == '?' ||
		    (option == ENGINE && engines_take_flag(optarg, r.flags.values.engine, &f) < 0))
			return cli_fail(CLI_USAGE, "%s", f.text);
		r.flags.dir = option == DIR ? optarg : r.flags.dir;
		r.flags.keyfile = option == KEYFILE ? optarg : r.flags.keyfile;
		r.flags.given.engine |= option == ENGINE;
		r.force |= option == FORCE;
		r.json |= option == CLI_JSON;
	}
	if (argc - optind != 1)
		return cli_fail(CLI_USAGE, "give one file that sheen backup made; see sheen restore --help");
	int rc = run(&r, argv[optind], &f);

	if (rc == 0)
		print_outcome(&r);
	if (rc < 0 && r.created)
		statedir_uncreate(&r.stopped.dir, &r.stopped.settings);
	if (rc < 0)
		path_unmake_dirs(r.stopped.dir.path, r.made_dirs);
	backup_file_close(&r.file);
	since_free(&r.since);
	stopped_close(&r.stopped);
	return rc < 0 ? cli_fail(CLI_FAILED, "%s", f.text) : 0;
}
