#include "oss/stamp.h"

#include "base/file.h"
#include "base/hash.h"
#include "oss/target.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define RENEW_EVERY (30 * SECOND)
#define STAMP_SIZE 12

struct time_text {
	char text[32];
};

static struct time_text time_text(uint64_t stamp)
{
	struct time_text t = {"an unknown time"};
	struct tm tm;

	if (stamp <= UINT32_MAX && gmtime_r(&(time_t){(time_t)stamp}, &tm))
		strftime(t.text, sizeof(t.text), "%F %T UTC", &tm);
	return t;
}

static void wire_stamp(struct wire *w, uint64_t *value, const uint8_t *bytes)
{
	wire_u64(w, value);
	uint32_t right = w->bad ? 0 : hash_crc32c(0, bytes, sizeof(*value)), crc = right;

	wire_u32(w, &crc);
	wire_require(w, crc == right && *value < INT64_MAX);
}

void stamp_load(struct target *t)
{
	struct buf bytes = {0};
	uint64_t value = 0;
	int rc = file_load(t->dirfd, STAMP_FILE, STAMP_SIZE, &bytes);
	struct wire w = wire_reader(buf_slice(&bytes));

	wire_stamp(&w, &value, bytes.data);
	t->stamp.value = rc == 0 && wire_end(&w) == 0 ? value : 0;
	t->stamp.looked_at = clock_now();
	buf_free(&bytes);
}

static int write_stamp(const struct target *t, uint64_t value)
{
	uint8_t bytes[STAMP_SIZE] = {0};
	struct buf out = buf_over(bytes, sizeof(bytes));
	struct wire w = wire_writer(&out);

	wire_stamp(&w, &value, bytes);
	return w.bad ? -EOVERFLOW : file_replace(t->dirfd, STAMP_FILE, bytes, sizeof(bytes), 0600);
}

int stamp_rewrite(const struct target *t)
{
	return write_stamp(t, t->stamp.value);
}

static bool save(struct target *t, uint64_t value)
{
	int rc = write_stamp(t, value);

	if (rc < 0)
		log_warn("cannot write %s/" STAMP_FILE ", so an old copy could pass for this target: %s",
			 t->path, strerror(-rc));
	else
		t->stamp.value = value;
	return rc == 0;
}

bool stamp_judge(struct target *t, uint64_t latest, struct fault *why)
{
	struct stamp *s = &t->stamp;
	bool was_stale = s->stale;

	/* It is used up in any case, or a later copy of this directory would accept itself. */
	if (unlinkat(t->dirfd, STAMP_ACCEPT_FILE, 0) == 0 && s->value < latest && save(t, latest + 1)) {
		log_warn("accepting the old copy %s as target %u; run sheen scrub to mend what it lacks",
			 t->path, t->identity.index);
		s->stale = true; /* until the manager has its address */
		return false;
	}
	s->stale = s->value < latest;
	if (!s->stale || was_stale)
		return false;
	fault_set(why, 0,
		  "%s is an old copy of target %u, since a newer was served at %s; put that back. "
		  "If it is lost, touch %s/" STAMP_ACCEPT_FILE " and then run sheen scrub",
		  t->path, t->identity.index, time_text(latest).text, t->path);
	return true;
}

bool stamp_renew(struct target *t, uint64_t now, bool force)
{
	struct stamp *s = &t->stamp;
	struct target_usage u = {0};

	if (s->stale || t->vitals.gone || (!force && clock_now() < s->looked_at + RENEW_EVERY))
		return false;
	s->looked_at = clock_now();
	(void)space_usage(&t->account, &u);
	if ((!force && u.used == s->used && u.segments == s->segments) || !save(t, MAX(s->value + 1, now)))
		return false;
	s->used = u.used;
	s->segments = u.segments;
	return true;
}
