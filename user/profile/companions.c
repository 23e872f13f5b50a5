#include "profile/companions.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
	MOST_RANGES = 64
};

static int certain_first_by_offset(const void *left, const void *right)
{
	const struct companion *a = left, *b = right;

	return b->is_certain - a->is_certain ?: compare_numbers(a->offset, b->offset);
}

char *companions_format(companion_list *companions)
{
	char *text = NULL;
	size_t length;
	FILE *out = mem_stream(&text, &length);

	vec_sort(companions, certain_first_by_offset);
	for (size_t at = 0, ranges = 0; at < companions->count && ranges < MOST_RANGES; ranges++) {
		const struct companion *first = &companions->items[at];
		uint64_t end = first->offset;

		for (; at < companions->count && companions->items[at].offset <= end &&
		       companions->items[at].is_certain == first->is_certain;
		     at++)
			end = MAX(end, companions->items[at].offset + companions->items[at].bytes);
		fprintf(out, "%s%s%" PRIu64 "+%" PRIu64, ranges ? " " : "",
			first->is_certain ? "" : "?", first->offset, end - first->offset);
	}
	fclose(out);
	return text;
}

bool companions_next(const char **text, struct companion *companion)
{
	const char *at = *text ?: "";
	char *end;

	at += strspn(at, " ");
	companion->is_certain = *at != '?';
	companion->offset = strtoull(at + !companion->is_certain, &end, 10);
	if (*end != '+')
		return false;
	companion->bytes = strtoull(end + 1, &end, 10);
	*text = end;
	return true;
}
