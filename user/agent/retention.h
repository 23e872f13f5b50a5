/*
 * Which snapshots a folder's limits remove. A wall clock may be wrong, so the order is that of
 * writing, and ages go by a steady clock that the journal carries from run to run. It touches no
 * file and reads no clock.
 */
#pragma once

#include "agent/journal.h"

/* 0 is no limit. The snapshot that was saved last is kept whatever they say. */
struct retention {
	uint64_t count, age_ns, bytes;
};

static inline bool retention_has_limits(const struct retention *limits)
{
	return limits->count || limits->age_ns || limits->bytes;
}

/*
 * Moves `clocks` on to the wall time, uptime and boot of `now`. Returns the seconds that the wall
 * clock gained on the steady one: negative if it was set back.
 */
int64_t retention_advance(const struct retention *limits, struct clocks *clocks,
			  const struct clocks *now);

/* The clocks to advance from in a folder with no journal. `found` is in the order of its names. */
struct clocks retention_first_clocks(const journal_entries *found, const struct clocks *now);

/* Moves `found`, which only their names date and which is in that order, into the journal. */
void retention_adopt(struct journal *journal, journal_entries *found);

/* Takes those beyond the limits out of the journal, for the caller to remove and free. */
journal_entries retention_expire(const struct retention *limits, struct journal *journal);

struct amount {
	uint64_t files, bytes;
};

/* Of those that are not spared. */
struct amount retention_amount(const journal_entries *entries);
/* What retention_expire() would take, once `next` is saved unless that is NULL. */
struct amount retention_due(const struct retention *limits, const struct journal *journal,
			    const struct journal_entry *next);
/* Whether saving `next` and then applying the limits leaves the folder notably larger. */
bool retention_grows(const struct retention *limits, const struct journal *journal,
		     const struct journal_entry *next);
