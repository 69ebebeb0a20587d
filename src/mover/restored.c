#include "mover/restored.h"

#include "mover/notes.h"

bool note_restored(uint64_t first, uint64_t second, struct slice value, uint64_t leap, struct wire *out)
{
	uint64_t kind = first - mdt_base(mdt_of(first));
	struct link_record link = {0};
	struct twin twin = {0};

	if (kind >= NOTE_TWIN && NOTE_DECODE(wire_twin, value, &twin) == 0) {
		twin.data_version += leap;
		wire_twin(out, &twin);
		return true;
	}
	/* What the link has written since the backup is newer than the files, and must not pass for theirs.
	 */
	if (kind == NOTE_LINK && second && NOTE_DECODE(wire_link_record, value, &link) == 0) {
		link.era += leap;
		wire_link_record(out, &link);
		return true;
	}
	return false;
}
