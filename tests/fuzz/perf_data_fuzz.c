#include "perfdata/perf_data.h"
#include "reports.h"
#include "worker/worker.h"

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	if (worker_is_requested(*argc, *argv))
		_exit(worker_main());
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_file *stream = fdopen(input_fd(data, size), "r");
	scoped_profile *profile = NULL;

	if (!perf_data_read(stream, "input", &(struct perf_data_options){ 0 }, &profile) && profile)
		print_each_format(profile);
	return 0;
}
