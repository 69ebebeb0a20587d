#include "bucket/keyring.h"

#include "base/mem.h"
#include "bucket/profile.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define RENEW_AHEAD (300 * SECOND)
#define EARLY_PATIENCE (2 * SECOND)   /* for a renewal that is not yet needed */
#define REST_TIME (250 * MILLISECOND) /* between two attempts at one that is */
#define FRESH_TIME (10 * SECOND)      /* after a refusal's renewal, further refusals are taken as final */
#define PROFILE_PERIOD (1 * SECOND)

struct keyring {
	const struct fields *settings;
	struct http_pool *pool;
	bool from_profile, from_tokens;

	struct lock lock; /* not held while a file or a server is read */
	struct cond renewed;
	struct credential current;
	int64_t renew_at, expires, forced_until;
	bool renewing;
	int failure; /* of the last attempt, which stands until rested_at */
	int64_t rested_at;
	struct fault why;
};

struct keyring *keyring_new(const struct fields *settings, struct http_pool *pool)
{
	struct keyring *k = mem_zalloc(sizeof(*k));
	enum credential_scheme scheme = SCHEME_NONE;
	char host[HOST_NAME_MAX + 1] = "";

	k->settings = settings;
	k->pool = pool;
	lock_init(&k->lock);
	cond_init(&k->renewed);
	k->from_profile = fields_has(settings, "source", "profile");
	if (k->from_profile || fields_has(settings, "source", "keys"))
		scheme = SCHEME_V4;
	else if (fields_has(settings, "source", "shared_key"))
		scheme = SCHEME_SHARED_KEY;
	else if (fields_has(settings, "source", "sas"))
		scheme = SCHEME_SAS;
	k->from_tokens = scheme == SCHEME_NONE && fields_get(settings, "source");
	if (k->from_tokens)
		return k;
	credential_fill(&k->current, scheme, fields_get(settings, "id"), fields_get(settings, "secret"),
			fields_get(settings, "token"));
	k->expires = NEVER;
	/* On another machine those files may be somebody else's, so they are read only after a refusal. */
	gethostname(host, sizeof(host) - 1);
	k->renew_at = k->from_profile && fields_has(settings, "host", host) ? 0 : NEVER;
	return k;
}

void keyring_free(struct keyring *k)
{
	lock_destroy(&k->lock);
	cond_destroy(&k->renewed);
	explicit_bzero(k, sizeof(*k));
	free(k);
}

static bool read_profile(const struct fields *settings, struct credential *out)
{
	struct fields p = {0};
	int found =
		profile_load(fields_get(settings, "config_file"), fields_get(settings, "credentials_file"),
			     fields_get(settings, "profile"), &p, NULL);
	const char *id = fields_get(&p, "aws_access_key_id"),
		   *secret = fields_get(&p, "aws_secret_access_key");
	bool good = found > 0 && id && secret &&
		    credential_fill(out, SCHEME_V4, id, secret, fields_get(&p, "aws_session_token"));

	fields_free(&p);
	return good;
}

static void adopt(struct keyring *k, struct credential *fresh)
{
	const struct credential *old = &k->current;

	fresh->serial = old->serial + (strcmp(old->id, fresh->id) || strcmp(old->secret, fresh->secret) ||
				       strcmp(old->token, fresh->token));
	k->current = *fresh;
	explicit_bzero(fresh, sizeof(*fresh));
}

/* These two drop the lock meanwhile. A file that is missing or half written changes nothing. */
static void reread(struct keyring *k)
{
	struct credential fresh;

	lock_drop(&k->lock);
	bool good = read_profile(k->settings, &fresh);
	lock_take(&k->lock);
	if (good)
		adopt(k, &fresh);
	if (k->renew_at != NEVER || good)
		k->renew_at = clock_after(PROFILE_PERIOD);
}

static void fetch(struct keyring *k, const struct effort *e)
{
	int64_t start = clock_now(), life = 0;
	struct patience brief = *e->patience;
	struct credential fresh;
	struct fault why;

	/* Talking to the token's server is no progress with the store, so it has an effort of its own. */
	brief.span = MIN(brief.span, EARLY_PATIENCE);
	struct effort own = start < k->expires ? effort_begin(&brief) : *e;
	own.stalls = start < k->expires ? 1 : e->failures;
	lock_drop(&k->lock);
	int rc = token_fetch(k->settings, k->pool, &own, &fresh, &life, &why);
	lock_take(&k->lock);
	if (rc == 0) {
		adopt(k, &fresh);
		k->expires = MAX(start + life, clock_after(SECOND));
		k->renew_at = MAX(k->expires - MIN(life / 2, RENEW_AHEAD), clock_after(REST_TIME));
		k->failure = 0;
	} else if (rc != -EINTR) {
		int64_t now = clock_now();

		k->failure = rc;
		k->why = why;
		k->rested_at = now + REST_TIME;
		k->renew_at = now + MAX((k->expires - now) / 16, REST_TIME);
	}
}

/* A profile needs no effort. */
static void renew(struct keyring *k, const struct effort *e)
{
	k->renewing = true;
	if (!e || k->from_profile)
		reread(k);
	else
		fetch(k, e);
	k->renewing = false;
	cond_wake_all(&k->renewed);
}

int keyring_get(struct keyring *k, struct effort *e, struct credential *out, struct fault *f)
{
	int rc = 0;

	lock_take(&k->lock);
	if (!k->renewing && clock_now() >= k->renew_at && clock_now() < k->expires)
		renew(k, e);
	for (int64_t now; rc == 0 && (now = clock_now()) >= k->expires;) {
		if (k->failure && now < k->rested_at) {
			rc = fault_set(f, k->failure, "%s", k->why.text);
			break;
		}
		if (!k->renewing)
			renew(k, e);
		else if (now > e->deadline)
			rc = fault_set(f, -EAGAIN, "no credentials have come");
		else
			cond_wait_until(&k->renewed, &k->lock, now + EFFORT_TICK);
		lock_drop(&k->lock);
		rc = rc ?: effort_check(e, f);
		lock_take(&k->lock);
	}
	if (rc == 0)
		*out = k->current;
	lock_drop(&k->lock);
	return rc;
}

bool keyring_refused(struct keyring *k, const struct credential *refused)
{
	lock_take(&k->lock);
	if (k->from_profile && k->current.serial == refused->serial) {
		while (k->renewing)
			cond_wait(&k->renewed, &k->lock);
		renew(k, NULL);
	}
	if (k->from_tokens && k->current.serial == refused->serial && clock_now() >= k->forced_until) {
		k->forced_until = clock_after(FRESH_TIME);
		k->expires = 0;
	}
	bool another = k->current.serial != refused->serial || clock_now() >= k->expires;
	lock_drop(&k->lock);
	return another;
}
