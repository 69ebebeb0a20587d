/* yaml_keys.h: a YAML file of sections and keys, as a run of dotted names with values. */
#pragma once

#include "base/log.h"
#include "base/wire.h"

#define YAML_KEY_SIZE 128

/* key is in lower case, as in "azstorage.container". Each item of a list is a call, with listed set. */
typedef int yaml_key_taker(void *context, const char *key, const char *value, bool listed, struct fault *f);

/* Leaves out keys that have no value. Stops at take's first failure. The cause of any failure begins with
 * the line's number, and quotes nothing that could be a secret. */
int yaml_keys_read(struct slice text, yaml_key_taker *take, void *context, struct fault *f);
