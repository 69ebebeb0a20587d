/*
 * adding.h: creating files, through the log, in a directory that other clients are using.
 *
 * The front looks a name up before it creates it. Once we are making file after file, that lookup also
 * reserves the name, in place of the last. mds/crowds.h has the server's side.
 */
#pragma once

#include "client/calls.h"

/* We are creating a file in dir, which we do not own. */
void adding_note_create(struct client *c, struct inode *dir);
/* Whether the front's next lookup in dir should try to reserve its name. */
bool adding_wanted(const struct inode *dir);
/* That lookup, for the caller to run at once. */
struct call *adding_call(struct client *c, struct inode *dir, struct slice name);
/* Uses up our reservation of name, for a create that is logged at once. False if there is none. */
bool adding_take_name(struct client *c, struct inode *dir, struct slice name);
/* Before a request in dir, which would have an unused reservation recalled. */
void adding_give_way(struct client *c, struct inode *dir);
/* Whether dir's attributes will do, although it is not valid: see docs/posix.md on its times. */
bool adding_knows_attr(const struct inode *dir);
/* Forgets dir's missing names and listing. False if the front may yet answer that a name is missing. */
bool adding_forget_gaps(struct client *c, struct inode *dir);
/* Lets go of the directories that we have stopped creating in, or of all if the client is stopping. */
void adding_expire(struct client *c, int64_t now);
