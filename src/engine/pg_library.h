/*
 * pg_library.h: libpq, loaded when it is first needed. It brings some twenty libraries with it, which
 * would otherwise slow the start of every command, and which a client's machine need not have.
 */
#pragma once

#include "base/log.h"

#include <libpq-fe.h>

#define PG_FUNCTIONS(F) \
	F(clear) \
	F(connectdbParams) \
	F(conninfoFree) \
	F(conninfoParse) \
	F(consumeInput) \
	F(errorMessage) \
	F(finish) \
	F(flush) \
	F(getResult) \
	F(getlength) \
	F(getvalue) \
	F(isBusy) \
	F(nfields) \
	F(ntuples) \
	F(pingParams) \
	F(resultErrorField) \
	F(resultStatus) \
	F(sendPrepare) \
	F(sendQuery) \
	F(sendQueryPrepared) \
	F(serverVersion) \
	F(setNoticeReceiver) \
	F(setnonblocking) \
	F(socket) \
	F(status)

#define PG_MEMBER(name) typeof(PQ##name) *name; /* NOLINT(bugprone-macro-parentheses) */

/* pq.clear is PQclear, and so on, once pg_library_load has succeeded. */
extern struct pg_library {
	PG_FUNCTIONS(PG_MEMBER)
} pq;

/* Thread-safe. */
int pg_library_load(struct fault *f);
