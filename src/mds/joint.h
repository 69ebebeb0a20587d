/*
 * joint.h: changes that concern several MDTs, or move a directory to another parent where there are several.
 *
 * The first MDT coordinates them, one at a time. It borrows each inode that the plan turns out to need, has
 * every lender apply the change, and commits their groups in one batch, under all their guards. The asker
 * is recalled like any other client, so the answer tells its cache nothing.
 */
#pragma once

#include "mds/state.h"

/* Handles MDS_JOINT. A request that is sent again is applied once. */
int joint_request(struct mdt *m, struct request *r);
/* Likewise for an errand, whose change and graft are set. It is told the outcome by running again. */
int joint_errand(struct mdt *m, struct request *r);
/* For the coordinator: has every MDT make a change that no request waits for. -EINPROGRESS if that takes
 * longer than turn, and -ENOTCONN if an MDT is away or the outcome is unknown. Drops the lock. */
int joint_order(struct mdt *m, const struct change *c, int64_t turn);
/* For any MDT: takes part in no more of them, and waits for the end of one that is under way. */
void joint_withdraw(struct mdt *m, int64_t deadline);
/* The coordinator's body; arg is the mdt. */
void joint_run(void *arg);
