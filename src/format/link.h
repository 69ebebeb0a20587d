/* link.h: a directory's link to a bucket, and the jobs that work on one. See docs/formats/links.md. */
#pragma once

#include "base/wire.h"

#define LINK_URL_SIZE 1296
#define LINK_ADDRESS_SIZE 256
#define LINKS_PER_FS_MAX 64
#define ORDER_PREFIXES_MAX 4096 /* bytes */

enum link_event { EVENT_NEW = 1, EVENT_CHANGED = 2, EVENT_DELETED = 4, EVENT_ALL = 7 };

/* Everything but the credentials. */
struct link_settings {
	char url[LINK_URL_SIZE];
	char log_url[LINK_ADDRESS_SIZE]; /* where reports go too, with the same credentials; or empty */
	char queue[LINK_ADDRESS_SIZE];	 /* the URL of an SQS queue of event notifications, or empty */
	char webhook[LINK_ADDRESS_SIZE]; /* ADDR:PORT at which the server takes them, or empty */
	bool read_only;
	bool lazy;	   /* a directory is imported only when somebody looks into it */
	uint32_t uid, gid; /* of what has no owner in its metadata */
	uint8_t auto_import, auto_export;
	uint32_t import_every; /* seconds between listings for auto-import; 0 for the default */
	uint32_t settle;       /* seconds for which auto-export leaves a file after a change; likewise */
	uint32_t unused_for;   /* seconds after which unread data is released; 0 for never */
	uint8_t fill_mark;     /* percent of the targets beyond which the least used is; 0 for never */
};

/* What an import does with a name that differs from its object. */
enum conflict_mode {
	CONFLICT_DEFAULT, /* refreshes it if it has not changed here, and otherwise keeps and reports it */
	CONFLICT_FAIL,
	CONFLICT_SKIP,
	CONFLICT_OVERWRITE_DIRTY,
	CONFLICT_OVERWRITE_ALWAYS, /* and releases the data of those that do not differ */
	CONFLICT_MODES
};

enum order_flag {
	ORDER_DELETE = 1, /* import, export: carry deletions, even if the link does not by itself */
	ORDER_PIN = 2,	  /* prefetch: never release it */
	ORDER_VERIFY = 4, /* export: read back what is sent */
	ORDER_FORCE = 8,  /* export: win conflicts, and send what has gone from the bucket. release: unpin */
	ORDER_FLAGS = 15
};

/* Who asks, as the mount tells it. */
struct asker {
	uint32_t uid, gid;
	bool privileged; /* root, or the mount's owner */
	bool read_only;	 /* the mount is */
};

/* What a job is to do. */
struct job_order {
	uint8_t kind; /* an enum job_kind for which job_of_bucket holds */
	uint8_t flags;
	uint8_t conflicts;
	uint32_t unused_for; /* release: seconds */
	struct slice
		prefixes; /* import: paths from the subject that names must begin with, each ending in NUL */
};

struct tally {
	uint64_t seen;	       /* names or objects */
	uint64_t files, bytes; /* that were imported, loaded, sent or released */
	uint64_t deleted;
	uint64_t skipped, conflicts, failed; /* each has a line in the report, within its limit */
	uint64_t total_bytes;		     /* found to need moving so far */
};

enum remark_kind { REMARK_SKIPPED = 1, REMARK_CONFLICT, REMARK_FAILED, REMARK_UNEXPORTED };

/* A line of a report. */
struct remark {
	uint8_t kind;
	/* From the job's subject, and empty for that itself. That of an object which can have no name here is
	 * the rest of its key, and may hold any bytes. */
	struct slice path;
	struct slice reason;
	uint64_t size;
};

#define REMARK_PATH_MAX 5200
#define REMARK_REASON_MAX 768

const char *remark_kind_name(uint8_t kind);

void wire_link_settings(struct wire *w, struct link_settings *s);
void wire_asker(struct wire *w, struct asker *a);
void wire_job_order(struct wire *w, struct job_order *o);
void wire_tally(struct wire *w, struct tally *t);
void wire_remark(struct wire *w, struct remark *r);
