/* Tells the stacks of threads from other anonymous memory, which the kernel does not. */
#include "tally/tally_internal.h"

enum {
	/* Deeper pushes prove nothing: older kernels merge a stack with the block above it. */
	TOP_BYTES = 128 << 10,
	LARGEST_GUARD_BYTES = 1 << 20,
};

/* The guard below it sets a stack apart from a heap that holds stacks, as Go's does. */
void tally_note_push(struct tally *tally, struct process *process, uint32_t raw_mapping,
		     const struct count_value *value)
{
	struct raw_mapping *mapping = table_at(&tally->mappings, raw_mapping);

	if (!mapping || mapping->is_thread_stack ||
	    mapping->end - value->high_address > TOP_BYTES ||
	    !same_text(profile_text(tally->profile, mapping->name), "[anon]"))
		return;
	const struct area *guard =
		tracker_area(tally->tracker, process, mapping->start - 1, value->first_ns);

	mapping->is_thread_stack = guard && !guard->inode && !guard->flags &&
				   guard->end - guard->start <= LARGEST_GUARD_BYTES;
}
