/* The nodes' parts of a report come from files, which anyone who shares the directory can write. */
#include "gauge/summary.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	json_t *nodes = json_loadb((const char *)data, size, JSON_DECODE_ANY, NULL);
	json_t *training = json_object(), *report = summary_combine(nodes, training);
	FILE *out = fopen("/dev/null", "we");

	summary_print(report, out);
	fclose(out);
	json_decref(report);
	json_decref(training);
	json_decref(nodes);
	return 0;
}
