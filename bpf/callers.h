/* The nearest caller alone, from one word: all that a run without stacks pays for. */
#pragma once

#include "arch.h"

static __always_inline void guess_caller(const struct event_context *context, struct count_key *key,
					 __u8 slot)
{
	__u64 word = link_register(context);

	if (slot >= RETURN_SLOT_STACK)
		read_memory(&word, sizeof(word),
			    stack_pointer(context) + (slot - RETURN_SLOT_STACK) * sizeof(word),
			    key->ip);
	key_guess_caller(key, slot, word, loader.task_size);
}

/* For a miss, whose recipe will say which of them is wanted. */
static __always_inline void copy_return_slots(const struct event_context *context,
					      struct ring_record *record)
{
	record->return_slots[RETURN_SLOT_LINK] = link_register(context);
	read_memory(&record->return_slots[RETURN_SLOT_STACK],
		    (RETURN_SLOTS - RETURN_SLOT_STACK) * sizeof(__u64), stack_pointer(context),
		    record->sample.key.ip);
}
