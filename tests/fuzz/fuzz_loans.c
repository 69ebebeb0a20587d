/* What one MDT sends another: requests, which must encode to the same bytes, and parcels, likewise. */
#include "base/mem.h"
#include "engine/parcel.h"
#include "rpc/loan_messages.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct buf repacked;

static int repack(struct engine *e, const struct engine_batch *batch)
{
	(void)e;
	parcel_pack(batch, &repacked);
	return 0;
}

static void read_request(struct slice input)
{
	struct loan_request request = {0};
	struct buf again = {0};
	struct wire r = wire_reader(input), w = wire_writer(&again);

	wire_loan_request(&r, &request);
	if (r.bad)
		return;
	wire_loan_request(&w, &request);
	if (w.bad || slice_compare(buf_slice(&again), (struct slice){input.data, input.len - r.left}) != 0)
		abort();
	buf_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct engine engine = {&(struct engine_ops){.commit = repack}};
	struct buf parcel = {0};

	read_request((struct slice){data, size});
	buf_append(&parcel, data, size);
	if (parcels_commit(&engine, &parcel, 1) == 0 &&
	    slice_compare(buf_slice(&repacked), buf_slice(&parcel)) != 0)
		abort();
	buf_free(&parcel);
	buf_free(&repacked);
	return 0;
}
