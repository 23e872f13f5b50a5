#include "agent/retention.h"

#include <string.h>
#include <sys/param.h>

#include "util/clock.h"

static int64_t age_limit(const struct retention *limits)
{
	return (int64_t)(limits->age_ns / NS_PER_SECOND);
}

/*
 * Only the wall clock says how long a machine was off, and it is most often wrong just after a
 * boot. So a gap that would cost over a quarter of the history counts as nothing. A machine that
 * has such a gap at every boot is seldom on, though, and its history must age too.
 */
static int64_t time_off(const struct retention *limits, struct clocks *clocks, int64_t gap)
{
	int64_t most = age_limit(limits) / 4;
	bool is_habit = clocks->after_long_gap && clocks->uptime <= most;

	clocks->after_long_gap = most && gap > most && *clocks->boot_id;
	if (gap <= most)
		return MAX(gap, 0);
	return is_habit ? most : 0;
}

int64_t retention_advance(const struct retention *limits, struct clocks *clocks,
			  const struct clocks *now)
{
	bool same_boot =
		strcmp(clocks->boot_id, now->boot_id) == 0 && now->uptime >= clocks->uptime;
	int64_t gap = now->wall - clocks->wall;
	int64_t passed = same_boot ? now->uptime - clocks->uptime : time_off(limits, clocks, gap);
	struct clocks next = *now;

	next.steady = clocks->steady + passed;
	/* A clock that is put back was wrong, and its gap no sign of a habit. */
	next.after_long_gap = clocks->after_long_gap && gap - passed >= -age_limit(limits) / 4;
	*clocks = next;
	return gap - passed;
}

/*
 * Names in the future are the newest if the clock has since been set back: then the series runs
 * through the present at its usual pace. After a leap, a clock that was ahead gave them.
 */
struct clocks retention_first_clocks(const journal_entries *found, const struct clocks *now)
{
	const struct journal_entry *all = found->items;
	size_t count = found->count, past = 0;

	if (!count)
		return *now;
	while (past < count && all[past].started <= now->wall)
		past++;
	if (past && past < count) {
		int64_t leap = all[past].started - all[past - 1].started;
		int64_t rest = all[count - 1].started - all[0].started - leap;

		if (count == 2 || leap > 2 * rest / (int64_t)(count - 2))
			return (struct clocks){ .wall = all[past - 1].started };
	}
	return (struct clocks){ .wall = all[count - 1].started };
}

void retention_adopt(struct journal *journal, journal_entries *found)
{
	const struct clocks *clocks = &journal->clocks;
	journal_entries *known = &journal->entries, merged = { 0 };
	size_t left = known->count, right = found->count;

	if (!right)
		return;
	/* Those from the future are of unknown age: first in line, and given the whole time. */
	vec_each(entry, found) {
		entry->steady = clocks->steady - MAX(clocks->wall - entry->started, 0);
		if (entry->started > clocks->wall) {
			vec_push(&merged, *entry);
			right--;
		}
	}
	size_t future = merged.count;

	merged.count = known->count + found->count;
	vec_reserve(&merged, merged.count);
	for (size_t at = merged.count; at > future; at--) {
		bool known_is_newer = !right || (left && known->items[left - 1].steady >=
								 found->items[right - 1].steady);

		merged.items[at - 1] =
			known_is_newer ? known->items[--left] : found->items[--right];
	}
	vec_free(found);
	vec_free(known);
	*known = merged;
	journal->needs_rewrite = true;
}

/* The wall clock has a veto, unless the name is in its future. */
static bool is_too_old(const struct retention *limits, const struct clocks *clocks,
		       const struct journal_entry *entry)
{
	int64_t limit = age_limit(limits), wall_age = clocks->wall - entry->started;

	return limits->age_ns && clocks->steady - entry->steady > limit &&
	       (wall_age > limit || wall_age < 0);
}

journal_entries retention_expire(const struct retention *limits, struct journal *journal)
{
	journal_entries *entries = &journal->entries, expired = { 0 };
	const struct journal_entry *last = NULL;
	uint64_t count = 0, bytes = 0;
	size_t kept = 0;

	vec_each(entry, entries) {
		last = entry->is_spared ? last : entry;
		if (!entry->is_spared && !is_too_old(limits, &journal->clocks, entry)) {
			count++;
			bytes += entry->bytes;
		}
	}
	vec_each(entry, entries) {
		bool is_beyond = is_too_old(limits, &journal->clocks, entry);

		if (!entry->is_spared && !is_beyond) {
			is_beyond = (limits->count && count > limits->count) ||
				    (limits->bytes && bytes > limits->bytes);
			count--;
			bytes -= entry->bytes;
		}
		if (is_beyond && !entry->is_spared && entry != last)
			vec_push(&expired, *entry);
		else
			entries->items[kept++] = *entry;
	}
	entries->count = kept;
	return expired;
}

struct amount retention_amount(const journal_entries *entries)
{
	struct amount amount = { 0 };

	vec_each(entry, entries)
		if (!entry->is_spared) {
			amount.files++;
			amount.bytes += entry->bytes;
		}
	return amount;
}

struct amount retention_due(const struct retention *limits, const struct journal *journal,
			    const struct journal_entry *next)
{
	struct journal trial = { .clocks = journal->clocks };

	vec_each(entry, &journal->entries)
		vec_push(&trial.entries, *entry);
	if (next)
		vec_push(&trial.entries, *next);
	journal_entries expired = retention_expire(limits, &trial);
	struct amount due = retention_amount(&expired);

	vec_free(&expired);
	vec_free(&trial.entries);
	return due;
}

/* No two snapshots are of one size, and a folder at its limit of size is up to one short of it. */
bool retention_grows(const struct retention *limits, const struct journal *journal,
		     const struct journal_entry *next)
{
	uint64_t freed_bytes = retention_due(limits, journal, next).bytes;

	if (limits->bytes &&
	    retention_amount(&journal->entries).bytes + 2 * next->bytes > limits->bytes)
		return false;
	return next->bytes > freed_bytes + freed_bytes / 8;
}
