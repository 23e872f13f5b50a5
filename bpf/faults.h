/* The faults source: the kernel gives the address, once the page is there. */
#pragma once

#include "count.h"
#include "page_sizes.h"

SEC("perf_event")
int on_fault(struct event_context *context)
{
	struct sampling run;

	if (!begin_sample(&run, context->ip, context->period))
		return 0;
	struct sample *sample = run.sample;

	sample->address = untagged(context->address);
	sample->key.address_quality = ADDRESS_EXACT;
	sample->key.flags |= SAMPLE_EXACT_IP;
	sample_check_fetch(sample);
	find_page_sizes(context, run.task.pgd, sample);
	if (options.with_stacks)
		capture_stack(context, run.workspace, run.generation, run.counted);
	count_sample(&run);
	return 0;
}
