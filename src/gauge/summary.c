#include "gauge/summary.h"

#include <string.h>

#define MB 1e6
#define CPU_FULL 0.85

static const struct {
	const char *name, *label, *unit;
	double divisor;
} measures[] = {
	{"stream_write", "Streaming write", "MB/s", MB},
	{"stream_read", "Streaming read", "MB/s", MB},
	{"small_create", "Small files: create", "files/s", 1},
	{"small_read", "Small files: read", "files/s", 1},
	{"small_remove", "Small files: remove", "files/s", 1},
	{"checkpoint_save", "Checkpoint: save", "MB/s", MB},
	{"checkpoint_load", "Checkpoint: load", "MB/s", MB},
};

static double number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static bool says(const json_t *object, const char *key, const char *text)
{
	const char *value = json_string_value(json_object_get(object, key));

	return value && strcmp(value, text) == 0;
}

static void print_string(const json_t *object, const char *key, FILE *out)
{
	const char *value = json_string_value(json_object_get(object, key));
	struct fault escaped;

	fault_set(&escaped, 0, "%s", value ? value : "?");
	fputs(escaped.text, out);
}

void summary_add(json_t *node, const char *name, struct measure m)
{
	json_object_set_new(node, name,
			    json_pack("{sIsfsf}", "amount", (json_int_t)m.amount, "seconds", m.seconds,
				      "rate", m.seconds > 0 ? m.amount / m.seconds : 0));
}

/* The nodes start together, so all that they did took as long as the slowest needed. */
static struct measure total(const json_t *nodes, const char *name)
{
	struct measure sum = {0};

	for (size_t i = 0; i < json_array_size(nodes); i++) {
		const json_t *m = json_object_get(json_array_get(nodes, i), name);

		sum.amount += json_integer_value(json_object_get(m, "amount"));
		sum.seconds = MAX(sum.seconds, number(m, "seconds"));
	}
	return sum;
}

json_t *summary_combine(json_t *nodes, json_t *training)
{
	json_t *report = json_pack("{ss}", "note", SUMMARY_NOTE);

	for (size_t i = 0; i < COUNT_OF(measures); i++)
		summary_add(report, measures[i].name, total(nodes, measures[i].name));
	json_object_set(report, "training", training);
	json_object_set(report, "nodes", nodes);
	return report;
}

static void print_profile(const char *name, const json_t *p, size_t nodes, FILE *out)
{
	const json_t *starved = json_object_get(p, "starved");
	double gpus = number(p, "gpus");

	fprintf(out, "  %-10s %4.0f%s %2.0f%% busy", name, gpus,
		json_is_true(json_object_get(p, "settled")) ? "  at" : "+ at", 100 * number(p, "needed"));
	if (gpus > 0)
		fprintf(out, ", reading %.0f MB/s", number(p, "rate") / MB);
	if (json_is_object(starved))
		fprintf(out, "; with %.0f, the idlest was %d%% busy", number(starved, "gpus"),
			(int)(100 * MAX(MIN(number(starved, "busy"), 1), 0)));
	if (nodes > 1)
		fprintf(out, " (%.0f on each node)", gpus / nodes);
	fputc('\n', out);
}

static void print_limit(const json_t *node, bool named, FILE *out)
{
	const json_t *limit = json_object_get(node, "limit");

	if (!json_is_object(limit))
		return;
	fputs("\nThe limit on streaming reads", out);
	if (named) {
		fputs(" at ", out);
		print_string(node, "host", out);
	}
	fputs(says(limit, "part", "unknown") ? " is " : " is the ", out);
	print_string(limit, "part", out);
	if (says(limit, "part", "unknown")) {
		fputs(": ", out);
		print_string(limit, "error", out);
		fputs(".\n", out);
		return;
	}
	fprintf(out,
		".\n  They reached %.0f MB/s. The disks alone gave %.0f MB/s, and the network alone %.0f MB/s.\n",
		number(json_object_get(node, "stream_read"), "rate") / MB, number(limit, "disk_rate") / MB,
		number(limit, "network_rate") / MB);
	if (json_is_number(json_object_get(limit, "cpu_busy")))
		fprintf(out, "  The client machine's CPUs were %.0f%% busy%s.\n",
			100 * number(limit, "cpu_busy"),
			says(limit, "part", "client") && number(limit, "cpu_busy") < CPU_FULL
				? ", so it is not short of cores"
				: "");
}

static void print_disk_cache(const json_t *node, bool named, FILE *out)
{
	if (!json_is_number(json_object_get(node, "disk_cache")))
		return;
	fputs("\nThe disk cache", out);
	if (named) {
		fputs(" at ", out);
		print_string(node, "host", out);
	}
	fprintf(out, " served %.0f%% of the bytes read. To measure the servers, mount without cache_dir.\n",
		100 * number(node, "disk_cache"));
}

void summary_print(const json_t *report, FILE *out)
{
	const json_t *nodes = json_object_get(report, "nodes");
	size_t count = json_array_size(nodes);
	bool direct = true;
	const char *name;
	json_t *profile;

	if (count > 1)
		fprintf(out, "All %zu nodes together\n", count);
	for (size_t i = 0; i < COUNT_OF(measures); i++)
		fprintf(out, "%-20s %8.0f %s\n", measures[i].label,
			number(json_object_get(report, measures[i].name), "rate") / measures[i].divisor,
			measures[i].unit);
	fprintf(out, "\nGPUs that %s busy\n", count > 1 ? "these clients keep" : "this client keeps");
	json_object_foreach(json_object_get(report, "training"), name, profile)
		print_profile(name, profile, count, out);
	for (size_t i = 0; i < count; i++) {
		print_limit(json_array_get(nodes, i), count > 1, out);
		print_disk_cache(json_array_get(nodes, i), count > 1, out);
		direct &= json_is_true(json_object_get(json_array_get(nodes, i), "direct"));
	}
	fprintf(out, "\nEvery byte read was checked. %s\n" SUMMARY_NOTE "\n",
		direct ? "Reads went past the page cache, with O_DIRECT."
		       : "O_DIRECT was refused, so files were dropped from the page cache instead.");
}
