/* bare.h: the front of a client above which nothing is cached. */
#pragma once

#include "client/files.h"

struct client_front client_bare_front(void *context, enum interruption (*interrupted)(void *context));
