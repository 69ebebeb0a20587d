#include "engine/pg_pool.h"

#include "base/list.h"
#include "base/sys.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#define SERVER_VERSION_MIN 120000
#define IDLE_MAX 6
#define PATIENCE (10 * SECOND)
#define PATIENCE_PER_BYTE MICROSECOND
#define REMIND_EVERY (30 * SECOND)

/*
 * No time limit may end a commit, since one that is cancelled while it waits for a standby succeeds.
 * The limit on locks ends only a wait for another server's commit, and keeps those from piling up.
 * Every statement has one good plan, however small the table was when that was made.
 */
static const char session_settings[] =
	"SET statement_timeout = 0; SET lock_timeout = '5s'; SET synchronous_commit = on;"
	"SET idle_in_transaction_session_timeout = '5min'; SET client_min_messages = warning;"
	"SET default_transaction_isolation = 'read committed'; SET plan_cache_mode = force_generic_plan;"
	"SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;"
	"SET max_parallel_workers_per_gather = 0;"
	"SELECT set_config(name, '0', false) FROM pg_settings"
	" WHERE name IN ('idle_session_timeout', 'transaction_timeout')";

/* The URL overrides what comes before it. */
enum { URL_AT = 6 };
static const char *const keywords[] = {
	"connect_timeout",     "tcp_user_timeout",     "keepalives_idle",
	"keepalives_interval", "keepalives_count",     "fallback_application_name",
	[URL_AT] = "dbname",   "target_session_attrs", NULL};
static const char *const defaults[COUNT_OF(keywords)] = {"2", "5000",  "2", "1",
							 "3", "sheen", "",  "read-write"};

struct pg_pool {
	char *url;
	const char *values[COUNT_OF(keywords)];
	struct lock lock;
	struct list idle;
	size_t idle_count;
	uint64_t failures; /* a connection made before the latest may lead to a former primary */
	bool opened, away;
	int64_t remind_at;
};

struct pg_conn {
	struct list link;
	struct pg_pool *pool;
	PGconn *pg;
	uint64_t failures;
	uint32_t prepared;
	bool broken, in_doubt;
	struct fault failure;
};

/* libpq's messages run over several lines. */
static void set_failure(struct pg_conn *c, const char *message)
{
	char *text = c->failure.text;
	size_t len = 0;

	for (; *message && len < sizeof(c->failure.text) - 3; message++) {
		if (!isspace((unsigned char)*message))
			text[len++] = *message;
		else if (len && message[1] && text[len - 1] != ' ')
			text[len++] = ' ';
	}
	text[len] = '\0';
}

const char *pg_failure(const struct pg_conn *c)
{
	return c->failure.text;
}

static void free_conn(struct pg_conn *c)
{
	pq.finish(c->pg);
	free(c);
}

static int give_up(struct pg_conn *c, const char *message)
{
	struct pg_pool *p = c->pool;

	set_failure(c, message);
	c->broken = true;
	lock_take(&p->lock);
	p->failures++;
	if (p->opened && (!p->away || clock_now() >= p->remind_at)) {
		log_warn("cannot use PostgreSQL: %s", c->failure.text);
		p->away = true;
		p->remind_at = clock_now() + REMIND_EVERY;
	}
	lock_drop(&p->lock);
	return -ENOTCONN;
}

/* A commit whose wait for its standby somebody has cancelled says so only in a warning. */
static void take_notice(void *arg, const PGresult *notice)
{
	const char *state = pq.resultErrorField(notice, PG_DIAG_SQLSTATE);
	const char *message = pq.resultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
	struct pg_conn *c = arg;

	c->in_doubt |= !state || strncmp(state, "01", 2) == 0 || strncmp(state, "57", 2) == 0;
	log_warn("PostgreSQL says: %s", message ? message : "");
}

/* Sends what is queued, and waits until a result can be taken. *patience counts only time that we ran. */
static int await_result(struct pg_conn *c, int64_t *patience)
{
	for (;;) {
		int unsent = pq.flush(c->pg);

		if (unsent < 0)
			return give_up(c, pq.errorMessage(c->pg));
		if (!unsent && !pq.isBusy(c->pg))
			return 0;
		if (*patience <= 0)
			return give_up(c, "it does not answer; it may be stopped, or waiting for a standby");
		struct pollfd p = {.fd = pq.socket(c->pg), .events = POLLIN | (unsent ? POLLOUT : 0)};
		int64_t began = clock_now();
		int ready = poll(&p, 1, SECOND / MILLISECOND);
		int64_t waited = clock_now() - began;

		*patience -= MIN(waited, SECOND);
		if (ready > 0 && !pq.consumeInput(c->pg))
			return give_up(c, pq.errorMessage(c->pg));
	}
}

static int judge(struct pg_conn *c, const PGresult *r)
{
	if (pq.resultStatus(r) == PGRES_COMMAND_OK || pq.resultStatus(r) == PGRES_TUPLES_OK)
		return c->in_doubt ? give_up(c, "a warning has put a statement in doubt") : 0;
	const char *state = pq.resultErrorField(r, PG_DIAG_SQLSTATE);
	const char *message = pq.resultErrorField(r, PG_DIAG_MESSAGE_PRIMARY);

	if (!state || !message)
		return give_up(c, pq.errorMessage(c->pg));
	if (strcmp(state, PG_STALE) == 0)
		return -ESTALE;
	give_up(c, message);
	if (strcmp(state, "XX001") == 0 || strcmp(state, "XX002") == 0)
		return -EIO;
	return strcmp(state, "53100") == 0 ? -ENOSPC : -ENOTCONN;
}

/* Takes every result of what was sent, and keeps the last. */
static int finish(struct pg_conn *c, bool sent, int64_t patience, PGresult **out)
{
	PGresult *last = NULL, *next;
	int rc = sent ? 0 : give_up(c, pq.errorMessage(c->pg)), verdict = 0;

	while (rc == 0 && !c->broken && (rc = await_result(c, &patience)) == 0 &&
	       (next = pq.getResult(c->pg))) {
		pq.clear(last);
		last = next;
		verdict = verdict < 0 ? verdict : judge(c, last);
	}
	rc = rc < 0 ? rc : verdict;
	if (rc == 0 && out)
		*out = last;
	else
		pq.clear(last);
	return rc;
}

int pg_run_script(struct pg_conn *c, const char *sql, PGresult **out)
{
	return c->broken ? -ENOTCONN : finish(c, pq.sendQuery(c->pg, sql), PATIENCE, out);
}

int pg_run(struct pg_conn *c, const struct pg_statement *s, const struct slice *parameters, PGresult **out)
{
	const char *values[PG_PARAMETERS_MAX];
	int lengths[PG_PARAMETERS_MAX], formats[PG_PARAMETERS_MAX];
	int64_t patience = PATIENCE;
	char name[16];

	if (c->broken)
		return -ENOTCONN;
	snprintf(name, sizeof(name), "sheen%u", s->number);
	if (!(c->prepared & 1U << s->number)) {
		int rc = finish(c, pq.sendPrepare(c->pg, name, s->sql, 0, NULL), PATIENCE, NULL);

		if (rc < 0)
			return rc;
		c->prepared |= 1U << s->number;
	}
	for (int i = 0; i < s->parameters; i++) {
		values[i] = (const char *)parameters[i].data;
		lengths[i] = (int)parameters[i].len;
		formats[i] = 1;
		patience += lengths[i] * PATIENCE_PER_BYTE;
	}
	return finish(c, pq.sendQueryPrepared(c->pg, name, s->parameters, values, lengths, formats, 1),
		      patience, out);
}

/* The connection is broken if this fails. */
static struct pg_conn *dial(struct pg_pool *p)
{
	struct pg_conn *c = mem_zalloc(sizeof(*c));

	c->pool = p;
	c->pg = pq.connectdbParams(keywords, p->values, true);
	if (pq.status(c->pg) != CONNECTION_OK || pq.setnonblocking(c->pg, true) != 0) {
		give_up(c, pq.errorMessage(c->pg));
	} else if (pq.serverVersion(c->pg) < SERVER_VERSION_MIN) {
		give_up(c, "it is older than version 12");
	} else {
		pq.setNoticeReceiver(c->pg, take_notice, c);
		c->broken = pg_run_script(c, session_settings, NULL) < 0;
	}
	lock_take(&p->lock);
	c->failures = p->failures;
	if (p->away && !c->broken) {
		log_info("connected to PostgreSQL again");
		p->away = false;
	}
	lock_drop(&p->lock);
	return c;
}

/* A server has nothing to say on an idle connection but goodbye. */
static bool has_hung_up(const struct pg_conn *c)
{
	return poll(&(struct pollfd){.fd = pq.socket(c->pg), .events = POLLIN}, 1, 0) != 0;
}

int pg_take(struct pg_pool *p, struct pg_conn **out)
{
	for (;;) {
		lock_take(&p->lock);
		struct pg_conn *c = LIST_LAST(&p->idle, struct pg_conn, link);
		bool current = c && c->failures == p->failures;

		if (c) {
			list_remove(&c->link);
			p->idle_count--;
		}
		lock_drop(&p->lock);
		if (!c)
			break;
		if (current && !has_hung_up(c)) {
			*out = c;
			return 0;
		}
		free_conn(c);
	}
	*out = dial(p);
	if (!(*out)->broken)
		return 0;
	free_conn(*out);
	*out = NULL;
	return -ENOTCONN;
}

void pg_give_back(struct pg_conn *c)
{
	struct pg_pool *p = c->pool;

	lock_take(&p->lock);
	bool kept = !c->broken && p->idle_count < IDLE_MAX;

	if (kept) {
		list_append(&p->idle, &c->link);
		p->idle_count++;
	}
	lock_drop(&p->lock);
	if (!kept)
		free_conn(c);
}

/* libpq gives no code for a failure to connect. */
static bool may_pass(const struct pg_pool *p, const struct pg_conn *c)
{
	static const char *const signs[] = {"read-only",     "hot standby",	 "starting up",
					    "shutting down", "too many clients", "Connection refused"};

	for (size_t i = 0; i < COUNT_OF(signs) && !strstr(c->failure.text, "authentication"); i++)
		if (strstr(c->failure.text, signs[i]))
			return true;
	if (strstr(c->failure.text, "timeout expired") || strstr(c->failure.text, "No such file"))
		return true;
	PGPing ping = pq.pingParams(keywords, p->values, true);

	return ping == PQPING_NO_RESPONSE || ping == PQPING_REJECT;
}

int pg_pool_open(const char *url, struct pg_pool **out, struct fault *f)
{
	int rc = pg_library_load(f);

	if (rc < 0)
		return rc;
	/* Its complaint would quote the URL. */
	PQconninfoOption *parsed = pq.conninfoParse(url, NULL);

	if (!parsed)
		return fault_set(
			f, -EINVAL,
			"libpq cannot read the engine's URL; check its parameters' names and its %%XX escapes");
	pq.conninfoFree(parsed);
	struct pg_pool *p = mem_zalloc(sizeof(*p));

	memcpy(p->values, defaults, sizeof(defaults));
	p->values[URL_AT] = p->url = mem_strdup(url);
	lock_init(&p->lock);
	list_init(&p->idle);
	struct pg_conn *c = dial(p);

	if (c->broken)
		rc = fault_set(
			f, may_pass(p, c) ? -ENOTCONN : -EACCES,
			"cannot use PostgreSQL: %.600s; check that it runs, and the URL given with --engine",
			c->failure.text);
	pg_give_back(c);
	p->opened = true;
	if (rc < 0)
		pg_pool_close(p);
	else
		*out = p;
	return rc;
}

void pg_pool_close(struct pg_pool *p)
{
	LIST_EACH(c, &p->idle, struct pg_conn, link)
		free_conn(c);
	lock_destroy(&p->lock);
	explicit_bzero(p->url, strlen(p->url));
	free(p->url);
	free(p);
}
