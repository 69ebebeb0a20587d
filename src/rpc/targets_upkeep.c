/* The calls by which copies are checked, made and dropped. */
#include "rpc/targets_internal.h"

#include <errno.h>

static int call_with_spans(struct targets *t, enum oss_op op, uint32_t target, const struct span *spans,
			   size_t count, const struct iovec *bulk)
{
	struct oss_spans m = {target, {.data = (uint8_t *)spans, .len = count * sizeof(*spans)}};
	struct buf request = {0};
	struct wire w = wire_writer(&request);

	wire_oss_spans(&w, &m);
	return targets_call(t, targets_route(t, target, bulk ? bulk->iov_len : 0), op, &w, bulk, bulk != NULL,
			    NULL);
}

int targets_verify(struct targets *t, uint32_t target, const struct span *spans, size_t count)
{
	return call_with_spans(t, OSS_VERIFY, target, spans, count, NULL);
}

int targets_mend(struct targets *t, uint32_t target, const struct span *spans, size_t count,
		 const uint8_t *bytes)
{
	size_t size = frame_head_size(spans->frame.length) + spans_blocks(spans, count) * FRAME_BLOCK;

	return call_with_spans(t, OSS_MEND, target, spans, count, &(struct iovec){(void *)bytes, size});
}

static int call_with_token(struct targets *t, enum oss_op op, struct oss_discard m, struct buf *reply)
{
	struct buf request = {0};
	struct wire w = wire_writer(&request);

	wire_oss_discard(&w, &m);
	return targets_call(t, targets_route(t, m.target, 0), op, &w, NULL, 0, reply);
}

int targets_token(struct targets *t, uint32_t target, uint64_t segment, uint64_t *token)
{
	struct buf reply = {0};
	int rc = call_with_token(t, OSS_TOKEN, (struct oss_discard){target, segment, 0}, &reply);
	struct wire w = wire_reader(buf_slice(&reply));

	wire_u64(&w, token);
	buf_free(&reply);
	return rc == 0 && wire_end(&w) < 0 ? -EPROTO : rc;
}

int targets_discard(struct targets *t, uint32_t target, uint64_t segment, uint64_t token)
{
	return call_with_token(t, OSS_DISCARD, (struct oss_discard){target, segment, token}, NULL);
}
