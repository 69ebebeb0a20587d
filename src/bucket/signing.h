/* signing.h: AWS Signature Version 4, Azure's Shared Key, and the digests that they and uploads need. */
#pragma once

#include "bucket/fields.h"
#include "bucket/spelling.h"

#define SHA256_HEX_SIZE 65
#define MD5_BASE64_SIZE BASE64_SIZE(16)
#define CRC32C_BASE64_SIZE BASE64_SIZE(4)

void digest_sha256(struct slice data, char out[SHA256_HEX_SIZE]);
/* False if OpenSSL has no MD5, as in FIPS mode. */
bool digest_md5(struct slice data, char out[MD5_BASE64_SIZE]);
void digest_crc32c(struct slice data, char out[CRC32C_BASE64_SIZE]);

/* A request as it will be sent. Signing sorts its query and its headers, whose names are in lower case. */
struct signable {
	const char *method;
	const char *path; /* escaped */
	struct fields *query, *headers;
	int64_t time; /* seconds since 1970 */
};

/* Adds x-amz-date and authorization. Signs every header, of which host must be one. */
void sign_v4(const struct signable *s, const char *id, const char *secret, const char *region,
	     const char *service, const char *payload_hash);
/* Adds x-ms-date. */
void sign_azure_date(const struct signable *s);
/* Adds authorization. key is in base64. */
void sign_shared_key(const struct signable *s, const char *account, const char *key, size_t body_len);
