/*
 * whereabouts.h: the name under which the front has each directory.
 *
 * Linux keeps one entry for a directory, even after its timeout, and moves it when a lookup finds the
 * directory elsewhere. It cannot do so within a rename between two parents, which then fails with ESTALE
 * however often it is tried. So for a rename the old entry is taken away first. Other lookups leave it to
 * be moved, since taking it away detaches what is mounted below. One that is in use stays: see posix.md.
 */
#pragma once

#include "client/state.h"

/* The front now has it at that name. Does nothing unless it is a directory. inode may be NULL. */
void whereabouts_note(struct client *c, struct inode *inode, const struct inode *dir, struct slice name);
/* The same, but it may instead have kept an earlier entry. */
void whereabouts_suspect(struct client *c, struct inode *inode, const struct inode *dir, struct slice name);
void whereabouts_forget(struct client *c, struct inode *inode);
/* Whether the front may have it in another parent than dir. */
bool whereabouts_differ(const struct inode *inode, const struct inode *dir);
/* May wait: asks the front to drop such entries, which it may not be able to. */
void whereabouts_vacate(struct client *c, const struct inode *inode, const struct inode *dir);
