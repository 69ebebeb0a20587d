/* interfaces.h: the addresses at which other machines may be able to reach this one. */
#pragma once

#include "format/cluster.h"

#define ADDRESSES_MAX 16

/* Whether host is a numeric address of one machine, and neither loopback nor link-local. */
bool interface_address_usable(const char *host);
/* Those that a listener on a wildcard has, on links that are up. None for any other listener. */
size_t interfaces_list(const struct address *listener, struct address out[ADDRESSES_MAX]);
