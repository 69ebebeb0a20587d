/* wire.h: a loopback connection, of Sheen's own kind, to a thread that sends whatever memory it is asked for.
 */
#pragma once

#include "rpc/conn.h"

struct rpc_conn *wire_connect(void);
/* Brings length bytes to into, and computes their checksums. Any failure ends the process. */
void wire_fetch(struct rpc_conn *conn, const uint8_t *from, uint8_t *into, size_t length);
