/* Any user can send a mount these bytes, and a command must survive whatever a mount sends back. */
#include "base/mem.h"
#include "format/layout.h"
#include "mount/control_wire.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_request(struct slice input)
{
	struct control_request request;
	struct buf again = {0};
	struct layout layout;

	if (control_take_request(input, &request) < 0)
		return;
	control_put_request(&request, &again);
	if (again.len > input.len || memcmp(again.data, input.data, again.len) != 0)
		abort();
	buf_free(&again);
	layout_decode(request.layout, &layout);
}

static void read_body(struct slice body)
{
	struct client_space space = {0};
	struct control_status status;
	struct control_layout layout;
	struct wire w = wire_reader(body);

	wire_control_status(&w, &status);
	w = wire_reader(body);
	wire_control_layout(&w, &layout);
	w = wire_reader(body);
	wire_control_mdts(&w, &space.mdts);
	w = wire_reader(body);
	wire_control_tuning(&w, &(struct client_tuning){0});
	wire_control_range(&w, &(struct advised_range){0});
	w = wire_reader(body);
	for (wire_admin_progress(&w, &(struct admin_progress){0}); wire_more(&w);)
		wire_admin_finding(&w, &(struct admin_finding){0});
	for (w = wire_reader(body); wire_more(&w);)
		wire_admin_holding(&w, &(struct admin_holding){0});
	for (int page = 0; page < 3 && control_take_space(body, &space) > 0; page++)
		if (space.target_count == 0 || space.target_count >= TARGETS_MAX)
			abort();
	free(space.targets);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct slice input = {data, size};
	struct wire w = wire_reader(input);
	struct control_reply reply;

	read_request(input);
	read_body(input);
	wire_control_reply(&w, &reply);
	if (!w.bad && (reply.status > 0 || reply.body.len > CONTROL_BODY_MAX))
		abort();
	return 0;
}
