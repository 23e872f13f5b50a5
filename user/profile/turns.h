/* Tells threads that take turns with a cache line from those that contend for it. */
#pragma once

#include "profile/profile.h"

/* Of all accesses to 64 bytes. */
struct line_watches {
	uint64_t samples, late, watched, changed; /* as in struct line_changes */
};

/* What the lines of a thread show, or those of a line's threads. */
struct turns {
	uint64_t quiet_watches;	    /* on all that are used in turns */
	uint64_t contended_samples; /* of the heaviest of the others */
};

/* Whether nobody wrote the line while a thread was on it. */
bool watches_show_turns(struct line_watches watches);

struct table turns_of_threads(void);
/* Once for each thread of each line that several use. */
void turns_note(struct table *threads, uint32_t tid, uint64_t address, struct line_watches watches,
		bool is_in_turns);
/* Then, for each thread of a line that is used in turns. */
void turns_gather(const struct table *threads, uint32_t tid, struct turns *turns);
/* Data under a contended lock is used in turns too, but moves at each of them. */
bool turns_are_harmless(struct turns turns, uint64_t line_samples);
