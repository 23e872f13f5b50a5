/*
 * Compares a sample's address with those that its thread had at the same instruction before. Each
 * comparison is a step of one of three kinds, and their counts give a code location its locality.
 * CPUs may race on a slot, which blurs one step.
 */
#pragma once

#include "records.h"

enum {
	TRAIL_PLACES = 6,
	TRAIL_LINE_SHIFT = 6,
	/* Six places of this radius hold about what a second-level cache does. */
	NEAR_LINES = (64 << 10) >> TRAIL_LINE_SHIFT,
	/* A slow pass over less than this may come round again while it is still cached. */
	STREAM_LINES = (512 << 10) >> TRAIL_LINE_SHIFT,
	/* Before so many samples, even a small array looks far. */
	TRAIL_WARM_UP = 2,
	FEWEST_TRAILS = 4096,
	SEEN_LINES = 16384,
};

/* Places are the low bits of the numbers of cache lines. */
struct trail {
	__u16 tag;
	__u8 samples; /* up to TRAIL_WARM_UP */
	__u8 was_rising;
	__u32 turned_at;	    /* where it last changed direction */
	__u32 places[TRAIL_PLACES]; /* the latest first */
};

/* A few hot objects may lie all over a heap. Only so few lines are sampled twice. */
struct seen_lines {
	__u16 tags[SEEN_LINES];
};

static inline __u64 locality_hash(__u64 value, __u32 owner)
{
	__u64 hash = (value ^ (__u64)owner << 41) * 0x9e3779b97f4a7c15ULL;

	hash = (hash ^ hash >> 32) * 0xbf58476d1ce4e5b9ULL;
	return hash ^ hash >> 32;
}

static inline int has_step(const struct sample *sample)
{
	return sample->key.address_quality && sample->key.page_miss != PAGE_MISS_NOT_PRESENT &&
	       !(sample->key.flags & SAMPLE_BESIDE);
}

/* The low bits choose the trail. */
static inline __u64 trail_hash(const struct sample *sample)
{
	return locality_hash(sample->key.ip, sample->tid);
}

static inline int is_within(__u32 place, __u32 other, __u32 lines)
{
	return place - other + lines <= 2 * lines;
}

static inline int line_was_seen(struct seen_lines *seen, const struct sample *sample)
{
	__u64 hash = locality_hash(sample->address >> TRAIL_LINE_SHIFT,
				   (__s64)sample->address < 0 ? 0 : sample->key.pid);
	__u16 *slot = &seen->tags[hash % SEEN_LINES], tag = hash >> 48;
	int was_seen = *slot == tag;

	*slot = tag;
	return was_seen;
}

/* Whether the trail goes on in one direction, and has come far in it. */
static inline int trail_advance(struct trail *trail, __u32 place)
{
	__u32 last = trail->places[0];
	__u8 is_rising = (__s32)(place - last) > 0;
	int goes_on = place != last && is_rising == trail->was_rising;

	if (!goes_on)
		trail->turned_at = last;
	trail->was_rising = is_rising;
	return goes_on && !is_within(place, trail->turned_at, STREAM_LINES);
}

/* Puts the place first, instead of one that is near it. False if there was none. */
static inline int trail_revisit(struct trail *trail, __u32 place)
{
	__u32 moved = place;

	for (int i = 0; i < TRAIL_PLACES; i++) {
		__u32 old = trail->places[i];

		trail->places[i] = moved;
		if (is_within(place, old, NEAR_LINES))
			return 1;
		moved = old;
	}
	return 0;
}

/*
 * A loop counts up from zero or towards a bound, so in a short run its counter is small or has
 * another register close by. Of a base and an index, the smaller is taken to count.
 */
static inline int is_in_short_run(const struct recipe_sum *sum, const __u64 *registers, int count)
{
	__u64 base = sum->base < 32 ? registers[sum->base & 31] : -1ULL;
	__u64 index = sum->index < 32 ? registers[sum->index & 31] : -1ULL;
	__u64 counter = base < index ? base : index, reach = SHORT_RUN_BYTES >> (sum->shift & 7);
	__u64 found = counter <= reach;

	/* Free of branches, for the verifier's sake. */
	for (int i = 0; i < count; i++) {
		__u64 apart = registers[i] - counter, sign = (__s64)apart >> 63;

		apart = (apart ^ sign) - sign;
		found |= ((apart - reach) & -apart) >> 63;
	}
	return found;
}

static inline enum step take_step(struct trail *trail, struct seen_lines *seen,
				  const struct sample *sample)
{
	__u32 place = sample->address >> TRAIL_LINE_SHIFT;
	__u16 tag = trail_hash(sample) >> 48 | 1;
	int is_near = line_was_seen(seen, sample);

	if (trail->tag != tag) {
		*trail = (struct trail){ .tag = tag, .samples = 1, .turned_at = place };
		for (int i = 0; i < TRAIL_PLACES; i++)
			trail->places[i] = place;
		return STEP_NONE;
	}
	int is_onward = trail_advance(trail, place);

	is_near |= trail_revisit(trail, place);
	if (trail->samples < TRAIL_WARM_UP) {
		trail->samples++;
		return STEP_NONE;
	}
	return is_onward ? STEP_ONWARD : is_near ? STEP_NEAR : STEP_FAR;
}
