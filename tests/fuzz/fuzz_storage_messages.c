/* The first byte picks a decoder of the storage server's or the manager's. Whatever decodes must
 * encode to the same bytes. */
#include "base/mem.h"
#include "oss/identity.h"
#include "rpc/mgs_messages.h"
#include "rpc/oss_messages.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct messages {
	struct oss_write write;
	struct oss_read read;
	struct oss_read_part part;
	struct oss_usage usage;
	struct target_usage usage_reply;
	struct oss_trim trim;
	struct oss_addresses addresses;
	struct oss_probe probe;
	struct mgs_join join;
	struct cluster_map map;
	struct fault refusal;
};

static void wire_chosen(struct wire *w, uint8_t choice, struct messages *m)
{
	switch (choice % 11) {
	case 0:
		wire_oss_write(w, &m->write);
		break;
	case 1:
		wire_oss_read(w, &m->read);
		break;
	case 2:
		wire_oss_read_part(w, &m->part);
		break;
	case 3:
		wire_oss_usage(w, &m->usage);
		break;
	case 4:
		wire_target_usage(w, &m->usage_reply);
		break;
	case 5:
		wire_oss_trim(w, &m->trim);
		break;
	case 6:
		wire_mgs_join(w, &m->join);
		break;
	case 7:
		wire_cluster_map(w, &m->map);
		break;
	case 9:
		wire_oss_addresses(w, &m->addresses);
		break;
	case 10:
		wire_oss_probe(w, &m->probe);
		break;
	default:
		wire_mgs_refusal(w, &m->refusal);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct messages m = {0};
	struct buf again = {0};

	identity_decode((struct slice){data, size}, &(struct identity){0});
	if (size == 0)
		return 0;
	struct wire r = wire_reader((struct slice){data + 1, size - 1}), w = wire_writer(&again);
	wire_chosen(&r, data[0], &m);
	if (!r.bad) {
		wire_chosen(&w, data[0], &m);
		if (w.bad ||
		    slice_compare(buf_slice(&again), (struct slice){data + 1, size - 1 - r.left}) != 0)
			abort();
	}
	buf_free(&again);
	free(m.trim.keep);
	free(m.join.targets);
	cluster_map_free(&m.map);
	return 0;
}
