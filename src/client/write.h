/* write.h: getting the right to change a file. */
#pragma once

#include "client/state.h"

/* May wait: until the caller is the file's one writer here, and may write [start, end); or, if end
 * is 0, owns the whole file. On 0 it must call write_end. */
int write_begin(struct client *c, struct inode *inode, uint64_t start, uint64_t end);
void write_end(struct client *c, struct inode *inode);
