#include "cli/params.h"

#include "base/hash.h"
#include "base/mem.h"
#include "base/units.h"
#include "base/usage.h"
#include "format/frame.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define VALUE_MAX (1ULL << 50)

static const char by_listings[] = "listings carry attributes, and are fetched ahead unasked";
static const char one_connection[] =
	"metadata requests share a connection without limit, and changes are batched";
static const char by_memory[] = "one lease covers a directory's files, and max_cached_mb bounds the cache";

static const struct param params[] = {
	{"checksums", ON_LLITE | ON_OSC, PARAM_FIXED, .unit = 1, .note = "Sheen always checks its data"},
	{"lru_max_age", ON_LDLM, PARAM_MEANINGLESS, .note = by_memory},
	{"lru_size", ON_LDLM, PARAM_LRU_SIZE, .note = by_memory},
	{"max_cached_mb", ON_LLITE, PARAM_LIVE, TUNE_MEMORY, MIB,
	 .note = "it is the client's own memory, from 128 MiB up to any max_memory"},
	{"max_dirty_mb", ON_OSC, PARAM_LIVE, TUNE_DIRTY, MIB, true,
	 "the targets share from 16 MiB to a sixth of max_cached_mb"},
	{"max_mod_rpcs_in_flight", ON_MDC, PARAM_MEANINGLESS, .note = one_connection},
	{"max_pages_per_rpc", ON_OSC, PARAM_FIXED, .unit = FRAME_PAYLOAD_MAX / FRAME_BLOCK,
	 .note = "a write is one frame of up to 4 MiB"},
	{"max_read_ahead_mb", ON_LLITE, PARAM_LIVE, TUNE_READAHEAD_TOTAL, MIB,
	 .note = "read-ahead has at most a seventh of max_cached_mb"},
	{"max_read_ahead_per_file_mb", ON_LLITE, PARAM_LIVE, TUNE_READAHEAD_PER_FILE, MIB,
	 .note = "it is at most max_read_ahead_mb"},
	{"max_read_ahead_whole_mb", ON_LLITE, PARAM_LIVE, TUNE_READAHEAD_WHOLE, MIB,
	 .note = "it is at most max_read_ahead_per_file_mb"},
	{"max_rpcs_in_flight", ON_MDC, PARAM_MEANINGLESS, .note = one_connection},
	{"max_rpcs_in_flight", ON_OSC, PARAM_LIVE, TUNE_WRITES, 1, true, "it is from 1 to 256"},
	{"statahead_agl", ON_LLITE, PARAM_MEANINGLESS, .note = by_listings},
	{"statahead_max", ON_LLITE, PARAM_MEANINGLESS, .note = by_listings},
	{"statahead_xattr", ON_LLITE, PARAM_MEANINGLESS,
	 .note = "extended attributes are fetched when asked for"},
	{"sync_on_close", ON_LLITE, PARAM_LIVE, TUNE_SYNC_ON_CLOSE, 1, .note = "it is 0 or 1"},
};

struct walk {
	const struct param_mount *mount;
	void (*visit)(void *context, const char *name, const struct param *p);
	void *context;
};

/* Lustre tells mounts apart by an address. The device's number stays the same for as long. */
static void walk_device(const struct walk *w, const char *top, enum param_device device, const char *part)
{
	const struct param_mount *m = w->mount;
	char name[PARAM_NAME_SIZE];
	int length = snprintf(name, sizeof(name), "%s.%s%s-%016" PRIx64, top, m->status.client.fs_name, part,
			      hash_keyed(0, m->info.device, strlen(m->info.device)));

	w->visit(w->context, name, NULL);
	for (const struct param *p = params; p < params + COUNT_OF(params); p++) {
		snprintf(name + length, sizeof(name) - (size_t)length, ".%s", p->name);
		if (p->device & device)
			w->visit(w->context, name, p);
	}
}

static void walk_targets(const struct walk *w, const char *top, enum param_device device)
{
	for (uint32_t i = 0; i < w->mount->tuning.target_count; i++) {
		char part[24];

		snprintf(part, sizeof(part), "-OST%04x-osc", i);
		walk_device(w, top, device, part);
	}
}

void params_each(struct param_mount *m, void (*visit)(void *context, const char *name, const struct param *p),
		 void *context)
{
	static const char *const tops[] = {"ldlm", "ldlm.namespaces", "llite", "mdc", "osc"};
	struct walk w = {m, visit, context};

	for (size_t i = 0; i < COUNT_OF(tops); i++)
		visit(context, tops[i], NULL);
	walk_device(&w, "ldlm.namespaces", ON_LDLM, "-MDT0000-mdc");
	walk_targets(&w, "ldlm.namespaces", ON_LDLM);
	walk_device(&w, "llite", ON_LLITE, "");
	walk_device(&w, "mdc", ON_MDC, "-MDT0000-mdc");
	walk_targets(&w, "osc", ON_OSC);
}

static uint64_t targets_of(const struct param_mount *m, const struct param *p)
{
	return p->per_target ? MAX(m->tuning.target_count, 1) : 1;
}

static uint64_t in_units(const struct param_mount *m, const struct param *p, uint64_t value)
{
	uint64_t unit = p->unit * targets_of(m, p);

	return ROUND_UP(value, unit) / unit;
}

static uint64_t number_of(const struct param_mount *m, const struct param *p)
{
	if (p->kind == PARAM_LIVE)
		return in_units(m, p, m->tuning.values[p->tunable]);
	return p->kind == PARAM_FIXED ? p->unit : m->status.client.cached_inodes;
}

static int no_meaning(const struct param *p, struct fault *f)
{
	return fault_set(f, 0, "has no meaning in Sheen: %s", p->note);
}

bool param_value(const struct param_mount *m, const struct param *p, char *text, size_t size,
		 struct fault *why)
{
	uint64_t value = number_of(m, p), used = m->tuning.resident / MIB;

	if (p->kind == PARAM_MEANINGLESS) {
		no_meaning(p, why);
		return false;
	}
	if (p->kind == PARAM_LIVE && p->tunable == TUNE_MEMORY)
		snprintf(text, size,
			 "users: %u\nmax_cached_mb: %" PRIu64 "\nused_mb: %" PRIu64 "\nunused_mb: %" PRIu64,
			 m->tuning.target_count, value, used, value - MIN(used, value));
	else
		snprintf(text, size, "%" PRIu64, value);
	return true;
}

static bool parse_share_of_memory(const char *text, uint64_t *out)
{
	char digits[UNITS_TEXT_SIZE];
	size_t length = strcspn(text, "%");
	uint64_t scaled;

	/* As a size, so that it may have a fraction. */
	if (strcmp(text + length, "%") != 0 ||
	    (size_t)snprintf(digits, sizeof(digits), "%.*sK", (int)length, text) >= sizeof(digits) ||
	    !units_parse_size(digits, false, &scaled) || scaled > 100 * KIB)
		return false;
	*out = usage_memory_max() / MIB * scaled / (100 * KIB) * MIB;
	return true;
}

/* A bare number counts units, and a size is in bytes. */
static bool parse_value(const char *text, uint64_t unit, uint64_t *out)
{
	int64_t count;

	if (unit == MIB && strchr(text, '%'))
		return parse_share_of_memory(text, out);
	if (!units_parse_number(text, 0, INT64_MAX, &count))
		return unit > 1 && units_parse_size(text, false, out) && *out <= VALUE_MAX;
	*out = (uint64_t)count * unit;
	return (uint64_t)count <= VALUE_MAX / unit;
}

static int set_live(struct param_mount *m, const struct param *p, const char *text, struct fault *f)
{
	uint64_t value;

	if (!parse_value(text, p->unit, &value) || (p->tunable == TUNE_SYNC_ON_CLOSE && value > 1))
		return fault_set(
			f, -EINVAL, "'%s' is not valid; give a number%s: %s", text,
			p->unit == MIB ? " of MiB, a size such as 2G, or a share of memory such as 5%" : "",
			p->note);
	value = MIN(value, UINT64_MAX / 2 / targets_of(m, p)) * targets_of(m, p);
	int rc = control_tune(m->info.point, p->tunable, value, &m->tuning, f);

	if (rc == 0 && number_of(m, p) != in_units(m, p, value))
		fault_set(f, 0, "is now %" PRIu64 ", not %s: %s", number_of(m, p), text, p->note);
	return rc;
}

static int set_lru_size(struct param_mount *m, const struct param *p, const char *text, struct fault *f)
{
	int64_t count;

	if (strcmp(text, "clear") == 0) {
		int rc = m->cleared ? 0 : control_drop_caches(m->info.point, f);

		m->cleared = rc == 0;
		return rc;
	}
	if (!units_parse_number(text, 0, INT64_MAX, &count))
		return fault_set(f, -EINVAL, "'%s' is not valid; give clear, or 0", text);
	return count ? fault_set(f, 0, "a fixed size has no meaning in Sheen: %s", p->note) : 0;
}

int param_set(struct param_mount *m, const struct param *p, const char *value, struct fault *f)
{
	uint64_t unit = p->unit > 1 ? FRAME_BLOCK : 1, number;

	f->text[0] = '\0';
	if (p->kind == PARAM_LIVE)
		return set_live(m, p, value, f);
	if (p->kind == PARAM_LRU_SIZE)
		return set_lru_size(m, p, value, f);
	if (p->kind == PARAM_MEANINGLESS)
		return no_meaning(p, f);
	if (!parse_value(value, unit, &number))
		return fault_set(f, -EINVAL, "'%s' is not a number", value);
	return number == p->unit * unit ? 0 : fault_set(f, 0, "stays %" PRIu64 ": %s", p->unit, p->note);
}
