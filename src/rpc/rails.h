/*
 * rails.h: the several addresses of one storage server. Thread-safe.
 *
 * Each transfer takes the rail on which it should end soonest, judged by recent ones. So equal links
 * share the load, and a slow one, such as a management network, gets only a trial now and then.
 */
#pragma once

#include "rpc/interfaces.h"
#include "rpc/links.h"

/* A transfer of this many bytes says something about its rail. */
#define RAIL_BULK (64 * KIB)

struct rails {
	struct list member;
	struct targets *targets;
	struct peer *first;			    /* the address in the cluster's map */
	struct peer *_Atomic others[ADDRESSES_MAX]; /* up to the first NULL */
	_Atomic bool wanted, surveying;
	int64_t surveyed_at;
};

struct peer *rails_choose(struct rails *r, size_t bytes);
/* If it is time, and bulk has been moved, asks for the addresses and tries them, in the background. One
 * caller at a time. */
void rails_tidy(struct rails *r);
