#include "collect/kernel_reader.h"

#include <unistd.h>

#include "collect/machine.h"
#include "collect/sampler.h"

int kernel_reader_open(struct symbolizer_options *options)
{
	const struct load_options fixed = { .inserts_per_cpu = 1,
					    .page_shift = __builtin_ctz(getpagesize()),
					    .pmd_shift = __builtin_ctzll(machine_pmd_bytes()) };
	const struct sampler_sizes least = { .count_entries = 1,
					     .region_entries = 1,
					     .stack_entries = 1,
					     .ring_bytes = getpagesize() };

	options->context = mem_alloc(1, sizeof(struct sampler));
	int error = sampler_load(options->context,
				 &(struct sampling_plan){ .main.source = SOURCE_FAULTS }, &fixed,
				 &least);

	options->read_kernel = error ? NULL : sampler_read_kernel;
	return error;
}

void kernel_reader_close(struct symbolizer_options *options)
{
	if (options->context)
		sampler_unload(options->context);
	free(options->context);
}
