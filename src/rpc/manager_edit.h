/* manager_edit.h: asking the manager to change its map. */
#pragma once

#include "rpc/conn.h"
#include "rpc/mgs_messages.h"

/* Over a connection of its own, with the admin key. Durable on 0. */
int manager_edit(const struct address *manager, const struct key *key, const struct map_edit *edit,
		 struct fault *f);
