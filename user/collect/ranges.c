#include "collect/ranges.h"

#include <string.h>

/* A small mapping of a file stays unpublished: its pages then tell its global variables apart. */
#define LARGEST_UNPUBLISHED_BYTES (64ULL << 10)

struct range_heat {
	uint32_t pid, instance;
	struct address_range range;

	uint64_t samples;
};

struct table range_heat_create(void)
{
	return TABLE(struct range_heat, samples);
}

void range_heat_add(struct table *heat, struct tracker *tracker, const struct count_key *key,
		    const struct count_value *value)
{
	if (!key->address_quality || key->page_miss || is_kernel_address(value->low_address))
		return;
	struct process *process = tracker_process(tracker, key->pid, value->first_ns);
	const struct area *area =
		process->leader_exit_ns
			? NULL
			: tracker_area(tracker, process, value->low_address, UINT64_MAX);

	if (!area || (area->inode && area->end - area->start <= LARGEST_UNPUBLISHED_BYTES))
		return;
	struct range_heat place = { key->pid, key->instance, { area->start, area->end }, 0 };
	struct range_heat *range = table_put(heat, &place, NULL);

	range->samples += value->samples;
}

static int by_process_then_heat(const void *left, const void *right)
{
	const struct range_heat *a = left, *b = right;

	return compare_numbers(a->pid, b->pid) ?: compare_numbers(a->instance, b->instance) ?: compare_numbers(b->samples, a->samples);
}

/* BPF may read a half-written range. That only splits or joins entries, whose addresses tell. */
void range_heat_publish(struct table *heat, struct sampler *sampler)
{
	const struct range_heat *previous = NULL;
	size_t rank = 0;

	if (heat->count)
		qsort(heat->records, heat->count, heat->record_bytes, by_process_then_heat);
	table_each(struct range_heat, range, heat) {
		struct process_slot *slot = &sampler->processes[range->pid % PROCESS_SLOTS];

		if (slot->pid != range->pid || slot->instance != range->instance)
			continue;
		rank = previous && previous->pid == range->pid ? rank + 1 : 0;
		previous = range;
		if (rank == 0)
			memset(slot->ranges, 0, sizeof(slot->ranges));
		if (rank < PUBLISHED_RANGES)
			slot->ranges[rank] = range->range;
	}
	table_clear(heat);
}
