/* Finds what the user probably meant: offer each valid word, then quote the hint. */
#pragma once

#include <stddef.h>

struct suggestion {
	const char *typed;
	const char *prefix; /* shown before the word, such as "--"; may be NULL */
	const char *best;   /* NULL while nothing is near */
	size_t distance;
	char hint[160];
};

/* `candidate` must outlive the suggestion, and may be NULL. */
void suggestion_offer(struct suggestion *suggestion, const char *candidate);
/* " Did you mean 'x'?", or "". */
const char *suggestion_hint(struct suggestion *suggestion);
