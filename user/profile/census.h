/*
 * Which of many things a merge in bounded memory keeps. A census knows each thing by a hash, and
 * goes on counting it after the merge has dropped it. So one that is light in each input still
 * gets its rank, and the samples that a kept one lacks are known.
 *
 * It is bounded itself: of too many things, it forgets the lightest that were seen least often.
 */
#pragma once

#include "profile/filter.h"

#define BOUNDED_MERGE_RECORDS 100000

struct census {
	struct table entries;
	uint32_t round;
	uint64_t samples; /* all that it was told of */
};

struct census_candidate {
	uint64_t key;
	size_t records;
	bool kept;
};

struct census_room {
	size_t records, things;
};

/* A process or a cache line that a merge holds without some of its earlier samples. */
struct shortfall {
	uint32_t process;
	uint64_t address; /* 0 for a process */
	uint64_t samples;
};

/* What a bounded merge has dropped. */
struct dropped {
	uint64_t samples, of_samples;
	VEC(struct shortfall) shortfalls; /* their samples are among `samples` */
};

/* A merge that drops things when it grows large. busiest.h and sharing_merge.h add to one. */
struct bounded_merge {
	struct profile *profile;
	struct dropped dropped; /* set when it is finished */
	const struct filter *filter;
	struct census census;
	size_t reduced_records; /* what the last reduction left */
	bool was_reduced;
	char boot_id[64]; /* unless empty, busiest_add() takes only the processes of this boot */
};

/* `filter` may be NULL. */
void bounded_merge_init(struct bounded_merge *merge, const struct filter *filter);
void bounded_merge_clear(struct bounded_merge *merge);
/* Whether a merge of so many records must be reduced before it takes more. */
bool bounded_merge_is_full(const struct bounded_merge *merge, size_t records);

/* Call it before each input. */
void census_next_round(struct census *census);
/* `rank` is what makes one thing heavier than another. */
void census_count(struct census *census, uint64_t key, uint64_t rank, uint64_t samples);
/* 0 for a thing that it does not know. */
uint64_t census_samples(const struct census *census, uint64_t key);
/*
 * Sets `kept` for those that fit: some of the latest input's, some of those seen most often, and
 * the heaviest. The ten heaviest are kept however large they are.
 */
void census_choose(const struct census *census, struct census_candidate *candidates, size_t count,
		   struct census_room room);

/* Keys that are the same in each profile. `text` may be NULL, and `id` 0. */
uint64_t census_key_add(uint64_t key, const char *text, uint64_t number);
uint64_t census_key_of_process(const struct profile *profile, uint32_t id);
