/* The nearest caller alone, from one word: all that a run without stacks pays for. */
#pragma once

#include "arch.h"

static __always_inline __u64 word_in_slot(const struct event_context *context, __u8 slot, __u64 ip)
{
	__u64 word = link_register(context);

	if (slot >= RETURN_SLOT_STACK)
		read_memory(&word, sizeof(word),
			    stack_pointer(context) + (slot - RETURN_SLOT_STACK) * sizeof(word), ip);
	return word;
}

static __always_inline void guess_caller(const struct event_context *context, struct count_key *key,
					 __u8 slot)
{
	key_guess_caller(key, slot, word_in_slot(context, slot, key->ip), loader.task_size);
}
