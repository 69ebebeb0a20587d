#include "cli/roster_print.h"

#include "cli/report.h"
#include "mds/duty.h"
#include "mount/source.h"

#include <stdio.h>
#include <string.h>

static const char *const states[] = {
	[SERVER_ACTIVE] = "active", [SERVER_STANDBY] = "standby", [SERVER_SILENT] = "silent"};

static bool has_an_mdt(const struct client_mdts *mdts, const struct address *a)
{
	for (const struct client_mdt *m = mdts->of; m < mdts->of + mdts->count; m++)
		if (m->reachable && m->address.port == a->port && strcmp(m->address.host, a->host) == 0)
			return true;
	return false;
}

void roster_print(const struct roster *r, const struct client_mdts *mdts)
{
	char address[ADDRESS_TEXT_SIZE];

	for (const struct roster_entry *s = r->servers; s < r->servers + r->count; s++)
		if (s->state != SERVER_ACTIVE && !(mdts->count > 1 && has_an_mdt(mdts, &s->address)))
			printf("Standby    %s  %s\n", source_address_text(&s->address, address),
			       s->state == SERVER_STANDBY ? "ready" : "NOT ANSWERING");
	if (duty_warning(r->hazards))
		printf("WARNING    %s\n", duty_warning(r->hazards));
}

void roster_report(json_t *report, const struct roster *r)
{
	json_t *engine = json_pack("{ss}", "kind", r->count ? "postgresql" : "lmdb");
	json_t *servers = json_array(), *warnings = json_array();
	char address[ADDRESS_TEXT_SIZE];

	for (const struct roster_entry *s = r->servers; s < r->servers + r->count; s++)
		json_array_append_new(servers,
				      json_pack("{so ss}", "address",
						report_text(source_address_text(&s->address, address)),
						"state", states[s->state]));
	json_object_set_new(engine, "synchronous_standby",
			    r->count ? json_boolean(!(r->hazards & HAZARD_NO_STANDBY)) : json_null());
	json_object_set_new(engine, "servers", servers);
	json_object_set_new(report, "engine", engine);
	if (duty_warning(r->hazards))
		json_array_append_new(warnings, json_string(duty_warning(r->hazards)));
	json_object_set_new(report, "warnings", warnings);
}
