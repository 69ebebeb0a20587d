#include "mds/mends.h"

#include "base/failpoint.h"
#include "mds/commit.h"
#include "mds/envoys.h"
#include "mds/requests.h"
#include "mds/sessions.h"

#include <errno.h>

#define TERMS_OF_PATIENCE 4 /* a mend may wait for one dead client after another */

enum place { AT_KEY = 1, AT_INODE = 2, AT_ARGUMENT = 4, AT_ALL = 8 };

static const struct {
	mender *run;
	unsigned places;
} kinds[MEND_KINDS] = {
	[MEND_ENTRY] = {mend_entry, AT_KEY | AT_INODE},
	[MEND_PARENT] = {mend_parent, AT_KEY | AT_INODE},
	[MEND_ADOPT] = {mend_adopt, AT_ALL},
	[MEND_REVIVE] = {mend_revive, AT_INODE},
	[MEND_LINKS] = {mend_links, AT_INODE},
	[MEND_TOTALS] = {mend_totals, AT_INODE},
	[MEND_REFERENCES] = {mend_references, AT_INODE},
	[MEND_REFERENCE] = {mend_reference, AT_INODE},
	[MEND_SEGMENT] = {mend_segment, AT_ARGUMENT},
	[MEND_USAGE] = {mend_usage, AT_KEY},
	[MEND_NEXT_INO] = {mend_next_ino, AT_ARGUMENT},
	[MEND_NEXT_SEGMENT] = {mend_next_segment, AT_ARGUMENT},
};

struct mending {
	struct session nobody;
	const struct mend *mend;
	int result;
};

int mend_request(struct mdt *m, struct request *r)
{
	struct mending *at = CONTAINER_OF(r->session, struct mending, nobody);
	/* Our rows then show a change that the other MDTs' do not show yet. */
	int rc = m->handover.group ? -EAGAIN : kinds[at->mend->kind].run(m, r, at->mend);

	if (rc == 0)
		failpoint_staged(m->index, STEP_MEND);
	/* What was to be mended has been removed meanwhile. */
	at->result = rc == -ENOENT ? 0 : rc;
	return rc;
}

static int try_here(struct mdt *m, const struct mend *f)
{
	struct mending at = {.nobody = {.id = MENDER_SESSION, .request_count = 1}, .mend = f};
	struct slice name = row_key_name(row_key_slice(&f->key));
	struct request *r = request_of_our_own();

	r->session = &at.nobody;
	r->op = MDS_ADMIN;
	buf_append(&r->body, name.data, name.len);
	list_init(&at.nobody.requests);
	list_append(&at.nobody.requests, &r->in_session);
	list_append(&m->runnable, &r->in_queue);
	if (!m->stopping)
		requests_run(m);
	while (at.nobody.request_count && !m->stopping)
		cond_wait_until(&m->commit_done, &m->lock, clock_now() + MILLISECOND);
	session_detach(m, &at.nobody);
	return commit_wait(m) ? at.result : -ECANCELED;
}

int mend_here(struct mdt *m, const struct mend *f)
{
	int rc;

	if (!f->kind || f->kind >= MEND_KINDS || ((kinds[f->kind].places & AT_KEY) && !f->key.len))
		return -EINVAL;
	while ((rc = try_here(m, f)) == -EAGAIN)
		;
	return rc;
}

static int mend_at(struct mdt *m, unsigned mdt, const struct mend *f)
{
	if (m->count == 1 || mdt == m->index)
		return mend_here(m, f);
	if (mdt >= m->count)
		return -EIO;
	int rc = envoy_send(m, &m->mending, mdt, &(struct loan_request){LOAN_MEND, .mend = *f});

	return rc < 0 ? rc : envoy_receive(m, &m->mending, mdt, TERMS_OF_PATIENCE * m->term, NULL);
}

int mend_everywhere(struct mdt *m, const struct mend *f)
{
	unsigned places = kinds[f->kind].places;
	unsigned first = places & AT_KEY	? row_key_mdt(row_key_slice(&f->key))
			 : places & AT_ARGUMENT ? mdt_of(f->args[0])
			 : places & AT_INODE	? mdt_of(f->ino)
						: 0;
	int rc = mend_at(m, first, f);

	if (rc == 0 && (places & AT_INODE) && m->count > 1 && mdt_of(f->ino) != first)
		rc = mend_at(m, mdt_of(f->ino), f);
	for (unsigned mdt = 1; rc == 0 && (places & AT_ALL) && mdt < m->count; mdt++)
		rc = mend_at(m, mdt, f);
	envoys_close(&m->mending);
	return rc;
}
