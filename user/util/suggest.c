#include "util/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
	LONGEST_WORD = 96
};

static bool same(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	unsigned char cost[LONGEST_WORD + 1][LONGEST_WORD + 1];

	for (size_t i = 0; i <= a_length; i++)
		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			int least = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;

			least = MIN(least, cost[i - 1][j - 1] + !same(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
				least = MIN(least, cost[i - 2][j - 2] + 1);
			cost[i][j] = least;
		}
	return cost[a_length][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
	size_t typed_length = strlen(suggestion->typed), allowed = 1 + typed_length / 5;

	if (!candidate || typed_length > LONGEST_WORD || strlen(candidate) > LONGEST_WORD)
		return;
	size_t distance =
		edit_distance(suggestion->typed, typed_length, candidate, strlen(candidate));

	if (distance > allowed) {
		if (typed_length < 3 || !strcasestr(candidate, suggestion->typed))
			return;
		distance += allowed; /* a part of the word ranks after any slip of the finger */
	}
	if (!suggestion->best || distance < suggestion->distance) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}

const char *suggestion_hint(struct suggestion *suggestion)
{
	if (!suggestion->best)
		return "";
	snprintf(suggestion->hint, sizeof(suggestion->hint), " Did you mean '%s%s'?",
		 suggestion->prefix ?: "", suggestion->best);
	return suggestion->hint;
}
