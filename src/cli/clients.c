#include "cli/clients.h"

#include "base/sys.h"

#include <inttypes.h>

json_t *clients_report(const struct admin_client *c, uint64_t own)
{
	json_t *j = json_object();

	json_object_set_new(j, "session", json_sprintf("%" PRIx64, c->session));
	json_object_set_new(j, "host", c->host[0] ? report_text(c->host) : json_null());
	json_object_set_new(j, "mountpoint", report_text(c->label));
	json_object_set_new(j, "pid", report_count(c->pid));
	json_object_set_new(j, "silent_ms", json_integer(c->silent_for / MILLISECOND));
	json_object_set_new(j, "this_mount", json_boolean(c->session == own));
	return j;
}

void clients_print(const struct admin_client *c, uint64_t own)
{
	printf("%-16" PRIx64 "  %s:", c->session, c->host[0] ? c->host : "(disconnected)");
	report_print_name(slice_of(c->label));
	puts(c->session == own ? " (this mount)" : "");
}
