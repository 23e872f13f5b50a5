#include "profile/turns.h"

#include <sys/param.h>

enum {
	WATCHED_PERCENT = 80,
	/* Fewer quiet watches may be chance. */
	LEAST_WATCHES = 32,
	/* Of a line's samples: what the line of a lock that guards it has at least. */
	LOCK_MIN_PERCENT = 5,
};

struct thread_turns {
	uint32_t tid, unused;

	struct turns turns;
};

bool watches_show_turns(struct line_watches watches)
{
	return watches.watched * 100 >= (watches.samples - watches.late) * WATCHED_PERCENT &&
	       watches.changed * 100 < watches.watched;
}

struct table turns_of_threads(void)
{
	return TABLE(struct thread_turns, turns);
}

void turns_note(struct table *threads, uint32_t tid, uint64_t address, struct line_watches watches,
		bool is_in_turns)
{
	/* Threads that sleep between their turns meet in the kernel. */
	if (address >> 63)
		return;
	struct thread_turns *thread =
		table_put(threads, &(struct thread_turns){ .tid = tid }, NULL);

	if (is_in_turns)
		thread->turns.quiet_watches += watches.watched;
	else
		thread->turns.contended_samples =
			MAX(thread->turns.contended_samples, watches.samples);
}

void turns_gather(const struct table *threads, uint32_t tid, struct turns *turns)
{
	const struct thread_turns *thread =
		table_find(threads, &(struct thread_turns){ .tid = tid });

	if (!thread)
		return;
	turns->quiet_watches = MAX(turns->quiet_watches, thread->turns.quiet_watches);
	turns->contended_samples = MAX(turns->contended_samples, thread->turns.contended_samples);
}

bool turns_are_harmless(struct turns turns, uint64_t line_samples)
{
	return turns.quiet_watches >= LEAST_WATCHES &&
	       turns.contended_samples * 100 < line_samples * LOCK_MIN_PERCENT;
}
