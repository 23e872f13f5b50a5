/* Page sizes: the kernel's where it has filled them in, and else our walk's. */
#pragma once

#include "page_walk.h"

/* The kernel's PERF_SAMPLE_* bits, which older headers lack. */
enum {
	FILLED_DATA_PAGE_SIZE = 1 << 22,
	FILLED_CODE_PAGE_SIZE = 1 << 23,
};

static __always_inline struct perf_sample_data *sample_data_of(struct event_context *context)
{
	return BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, data);
}

/* Which members of the sample data hold values. The others hold what was on the stack. */
static __always_inline __u64 filled_fields(struct perf_sample_data *data)
{
	return bpf_core_field_exists(data->sample_flags) ? BPF_CORE_READ(data, sample_flags) : 0;
}

/* Of a power of two below 2^40, or 0 for 0. Free of branches, for the verifier's sake. */
static __always_inline __u8 shift_of(__u64 size)
{
	__u64 below = size - 1;

	below -= below >> 1 & 0x5555555555555555ULL;
	below = (below & 0x3333333333333333ULL) + (below >> 2 & 0x3333333333333333ULL);
	return (((below + (below >> 4)) & 0x0f0f0f0f0f0f0f0fULL) * 0x0101010101010101ULL) >> 56 &
	       63;
}

static __always_inline void take_kernel_page_sizes(struct event_context *context,
						   struct sample *sample)
{
	struct perf_sample_data *data = NULL;

	if (!bpf_core_field_exists(data->sample_flags) ||
	    !bpf_core_field_exists(data->code_page_size))
		return;
	data = sample_data_of(context);
	__u64 filled = filled_fields(data);

	if ((filled & FILLED_CODE_PAGE_SIZE) && kernel_can_size(sample->key.ip))
		sample->key.code_page_shift = shift_of(BPF_CORE_READ(data, code_page_size));
	if ((filled & FILLED_DATA_PAGE_SIZE) && sample->key.address_quality &&
	    kernel_can_size(sample->address)) {
		sample->key.page_shift = shift_of(BPF_CORE_READ(data, data_page_size));
		sample->key.page_size_from = sample->key.page_shift ? PAGE_FROM_KERNEL : 0;
	}
}

/* Call it once the sample has its address, if it is to have one. */
static __always_inline void find_page_sizes(struct event_context *context, __u64 pgd,
					    struct sample *sample)
{
	take_kernel_page_sizes(context, sample);
	if (!sample->key.code_page_shift && page_tables.levels) {
		__u64 physical_address;

		sample->key.code_page_shift =
			walk_page_tables(pgd, sample->key.ip, &physical_address);
	}
	if (sample->key.address_quality)
		find_data_page(pgd, sample);
}
