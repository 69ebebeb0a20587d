/* link_list.h: sheen link list and sheen link status. */
#pragma once

#include "cli/subject.h"

/* Shows the links above, at and below s, and returns how many there are. */
int link_list(const struct subject *s, bool detailed, bool json, struct fault *f);
/* Prints the link that holds s as one JSON object. */
int link_print_holder(const struct subject *s, struct fault *f);
