/*
 * stored [MDT_DIR]: prints the feature bits that a stopped file system needs, and the tables and the kinds
 * of the mover's notes that it has, and whether it has a clone's intent or a next admin key. Without
 * MDT_DIR, it prints the feature bits that this program knows. It changes no row.
 */
#include "check.h"

#include "engine/journal.h"
#include "mgs/mgs.h"
#include "mgs/rows.h"
#include "mover/notes.h"
#include "rpc/registry.h"

static void print_features(uint64_t features)
{
	for (unsigned bit = 0; bit < 64; bit++)
		if (features >> bit & 1)
			printf("feature %u\n", bit);
}

static const char *note_name(uint64_t first)
{
	static const char *const names[] = {
		[NOTE_LINK] = "LINK",	      [NOTE_JOB] = "JOB",     [NOTE_REQUEST] = "REQUEST",
		[NOTE_UNLISTED] = "UNLISTED", [NOTE_FENCE] = "FENCE", [NOTE_TRANSIT] = "TRANSIT"};
	uint64_t kind = first - mdt_base(mdt_of(first));

	if (kind >= NOTE_REPORT)
		return kind >= NOTE_TWIN ? "TWIN" : "REPORT";
	CHECK(kind < COUNT_OF(names) && names[kind]);
	return names[kind];
}

static bool has_intent(struct engine_view *view)
{
	struct slice key, value;

	for (struct row_key from = row_key1(TABLE_REFERENCE, 0);
	     view->engine->ops->seek(view, row_key_slice(&from), PREFIX_TABLE, &key, &value) == 0;
	     from = row_key_after(key))
		if (row_key_second(key) == mdt_base(mdt_of(row_key_second(key))))
			return true;
	return false;
}

static void print_rows(struct engine *e)
{
	struct engine_view *view;
	struct slice key, value;

	CHECK(e->ops->view_open(e, &view) == 0);
	for (int letter = '!'; letter <= '~'; letter++)
		if (e->ops->seek(view, (struct slice){&(uint8_t){(uint8_t)letter}, 1}, 1, &key, &value) == 0)
			printf("table %c\n", letter);
	for (struct row_key from = row_key1(TABLE_NOTE, 0);
	     e->ops->seek(view, row_key_slice(&from), PREFIX_TABLE, &key, &value) == 0;
	     from = row_key1(TABLE_NOTE, row_key_first(key) + 1))
		printf("note %s\n", note_name(row_key_first(key)));
	if (has_intent(view))
		puts("intent");
	if (e->ops->get(view, slice_of(REGISTRY_SUCCESSOR_ROW), &value) == 0)
		puts("row " REGISTRY_SUCCESSOR_ROW);
	e->ops->view_close(view);
}

int main(int argc, char **argv)
{
	struct superblock super;
	struct engine *base, *e;
	struct fault f;

	if (argc < 2) {
		print_features(FEATURES_SUPPORTED);
		return 0;
	}
	CHECK(engine_lmdb_open(argv[1], false, &base, &f) == 0);
	CHECK(engine_journal_open(base, argv[1], mgs_note_journal, &e, &f) == 0);
	CHECK(rows_load_superblock(e, &super) == 0);
	print_features(super.features);
	print_rows(e);
	/* Closing it would apply the journal. */
	CHECK(fflush(stdout) == 0);
	_exit(0);
}
