/* clients.h: how commands show a client of the file system. */
#pragma once

#include "cli/report.h"

/* A new object. own is the session of the mount that was asked. */
json_t *clients_report(const struct admin_client *c, uint64_t own);
/* Prints who it is, and ends the line. */
void clients_print(const struct admin_client *c, uint64_t own);
