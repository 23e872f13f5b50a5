/* Binary segmentation of a Poisson process, with a penalty for each cut. */
#include "analysis/segments.h"

#include <math.h>

enum {
	DEEPEST = 48,	 /* keeps the time linear on any input */
	CUT_PENALTY = 4, /* log-likelihood, on top of the log of the number of candidates */
};

struct stretch {
	struct segment segment;
	const struct sampled_place *places;
	size_t count;
};

struct cut {
	struct segment before;
	size_t places_before;
	double likelihood;
};

static double log_likelihood(const struct segment *segment)
{
	return segment->samples ? (double)segment->samples * log(segment_density(segment)) : 0;
}

static struct segment rest_of(const struct segment *whole, const struct segment *before)
{
	return (struct segment){ before->end, whole->end, whole->samples - before->samples };
}

static void try_cut(const struct segment *whole, struct cut cut, struct cut *best)
{
	struct segment after = rest_of(whole, &cut.before);

	if (cut.before.end <= whole->first || cut.before.end >= whole->end)
		return;
	cut.likelihood = log_likelihood(&cut.before) + log_likelihood(&after);
	if (cut.likelihood > best->likelihood)
		*best = cut;
}

/* The best cut is always at an edge of a sampled place. */
static struct cut best_cut(const struct stretch *stretch)
{
	struct cut best = { .likelihood = -INFINITY };
	struct cut cut = { .before.first = stretch->segment.first };

	for (size_t i = 0; i < stretch->count; i++) {
		cut.before.end = stretch->places[i].place;
		try_cut(&stretch->segment, cut, &best);
		cut.before.end++;
		cut.before.samples += stretch->places[i].samples;
		cut.places_before++;
		try_cut(&stretch->segment, cut, &best);
	}
	return best;
}

static void split(const struct stretch *stretch, int depth, segment_list *segments)
{
	struct cut cut = best_cut(stretch);
	double needed =
		log_likelihood(&stretch->segment) + CUT_PENALTY + log1p((double)stretch->count);
	struct stretch before, after;

	if (depth == DEEPEST || cut.likelihood <= needed) {
		vec_push(segments, stretch->segment);
		return;
	}
	before = (struct stretch){ cut.before, stretch->places, cut.places_before };
	after = (struct stretch){ rest_of(&stretch->segment, &cut.before),
				  stretch->places + cut.places_before,
				  stretch->count - cut.places_before };
	split(&before, depth + 1, segments);
	split(&after, depth + 1, segments);
}

void segments_find(const place_list *places, uint64_t first, uint64_t end, segment_list *segments)
{
	struct stretch whole = { { first, end, 0 }, places->items, places->count };

	vec_each(place, places)
		whole.segment.samples += place->samples;
	if (first < end)
		split(&whole, 0, segments);
}
