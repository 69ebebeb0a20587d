/* tokens.h: credentials that expire, from STS, Entra, or the endpoint of a container or an instance. */
#pragma once

#include "bucket/access.h"
#include "bucket/http.h"

enum credential_scheme { SCHEME_NONE, SCHEME_V4, SCHEME_SHARED_KEY, SCHEME_SAS, SCHEME_BEARER };

struct credential {
	enum credential_scheme scheme;
	uint64_t serial; /* rises whenever the rest changes */
	char id[CREDENTIAL_ID_SIZE], secret[CREDENTIAL_ID_SIZE];
	char token[CREDENTIAL_TOKEN_SIZE];
};

/* Fills out's strings, of which any may be NULL. False if one is too long, or unfit for a header. */
bool credential_fill(struct credential *out, enum credential_scheme scheme, const char *id,
		     const char *secret, const char *token);

/* One attempt: 0, -EAGAIN, -EACCES, -EINTR or -EIO. *life is how long out is good for. */
int token_fetch(const struct fields *settings, struct http_pool *pool, struct effort *e,
		struct credential *out, int64_t *life, struct fault *f);

enum token_form { TOKEN_STS, TOKEN_AWS_JSON, TOKEN_OAUTH };
/* Decodes a reply that was sent at now, in seconds since 1970. 0 or -EBADMSG. */
int token_parse(enum token_form form, struct slice body, int64_t now, struct credential *out, int64_t *life);
