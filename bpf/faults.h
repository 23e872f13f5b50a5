/* The faults source: the kernel gives the address, once the page is there. */
#pragma once

#include "count.h"
#include "page_sizes.h"

/* Faults come in bursts that cannot wait for a recipe, so the loader judges the guess later. */
static __always_inline void guess_caller(struct event_context *context, struct sampling *run)
{
	struct count_key *key = &run->sample->key;
	__u64 *registers = run->workspace->record.registers;

	if ((key->flags & SAMPLE_IN_KERNEL) || runs_32_bit_code(context))
		return;
	copy_registers(context, registers);
	__u64 address = leaf_return_address(registers, key->ip);

	if (!follows_call(address))
		return;
	key->caller = address;
	key->flags |= SAMPLE_LEAF_GUESS;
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
	guess_caller(context, &run);
	if (options.with_stacks)
		capture_stack(context, run.workspace, run.generation, run.counted);
	count_sample(&run);
	return 0;
}
