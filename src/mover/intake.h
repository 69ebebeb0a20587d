/* intake.h: bringing one directory into step with what has been listed of it. */
#pragma once

#include "mover/entries.h"

struct intake {
	struct task *task;
	const struct spot *at;
	struct walk *walk; /* that goes on below it; or NULL */
	bool first;	   /* it is unlisted, so what it has already is left alone */
	uint8_t events;	   /* that are carried */
	bool restoring;	   /* what has been deleted here comes back */
	/* The rest is set by the calls. */
	_Atomic int error; /* the first, for which it is not whole */
	struct fault why;
};

/* Unless it is the first, the caller has claimed the directory since before the listing. */
void intake_entries(struct intake *in, struct entry *entries, size_t count);
/* Likewise, for a file or symbolic link whose twin was not listed. */
void intake_absence(struct intake *in, struct slice name);
/* For a directory that was not listed, and has been emptied as far as it can be. */
void intake_absent_dir(struct intake *in, struct slice name);
/* Removes a name together with its twin, so that its object stays. Returns the MDT's verdict. */
int intake_remove(struct task *t, const struct spot *at, struct slice name, const struct attr *local,
		  const struct twin *twin);
