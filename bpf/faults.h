/* The faults source: the kernel gives the address, once the page is there. */
#pragma once

#include "count.h"
#include "page_sizes.h"

/* Faults come in bursts that cannot wait for a recipe, so the loader judges the guess later. */
static __always_inline void guess_no_frame(struct event_context *context, struct count_key *key)
{
	if ((key->flags & SAMPLE_IN_KERNEL) || runs_32_bit_code(context))
		return;
	guess_caller(context, key, entry_return_slot());
	if (!follows_call(key->caller))
		key->caller = key->return_slot = 0;
}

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
	guess_no_frame(context, &sample->key);
	if (add_stack(context, &run, STACK_AT_INTERRUPT, RING_SAMPLE, false))
		count_sample(&run);
	return 0;
}
