#include "perfdata/perf_timeline.h"

#include <string.h>

enum {
	/* For files with no rounds, or huge ones. */
	MOST_WAITING = 1 << 18,
};

static int by_time(const void *left, const void *right)
{
	const struct happening *a = left, *b = right;

	return compare_numbers(a->time_ns, b->time_ns) ?: compare_numbers(a->order, b->order);
}

static void deliver_oldest(struct timeline *timeline, size_t most, uint64_t until_ns)
{
	struct happening *waiting = timeline->waiting.items;
	size_t count = 0;

	vec_sort(&timeline->waiting, by_time);
	for (; count < most && waiting[count].time_ns <= until_ns; count++) {
		timeline->deliver(timeline->context, &waiting[count]);
		free(waiting[count].chain);
	}
	timeline->waiting.count -= count;
	if (count)
		memmove(waiting, waiting + count, timeline->waiting.count * sizeof(*waiting));
}

void timeline_add(struct timeline *timeline, const struct happening *happening)
{
	vec_push(&timeline->waiting, *happening);
	timeline->waiting.items[timeline->waiting.count - 1].order = timeline->added++;
	timeline->last_ns = happening->time_ns;
	if (happening->time_ns > timeline->latest_ns)
		timeline->latest_ns = happening->time_ns;
	if (timeline->waiting.count == MOST_WAITING)
		deliver_oldest(timeline, MOST_WAITING / 2, UINT64_MAX);
}

void timeline_end_round(struct timeline *timeline)
{
	deliver_oldest(timeline, timeline->waiting.count, timeline->settled_ns);
	timeline->settled_ns = timeline->latest_ns;
}

void timeline_finish(struct timeline *timeline)
{
	deliver_oldest(timeline, timeline->waiting.count, UINT64_MAX);
	vec_free(&timeline->waiting);
}
