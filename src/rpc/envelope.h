/* envelope.h: the fixed-size header that precedes each message's body. */
#pragma once

#include "rpc/conn.h"

#define ENVELOPE_SIZE 32

struct envelope {
	struct rpc_header header;
	uint32_t body_len, body_crc;
};

void envelope_encode(const struct envelope *e, uint8_t out[ENVELOPE_SIZE]);
/* -EBADMSG if it is damaged, or a field is out of range. */
int envelope_decode(const uint8_t in[ENVELOPE_SIZE], struct envelope *out);
