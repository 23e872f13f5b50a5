#include "host/link_search.h"

#include <poll.h>

#include "util/scope.h"

enum {
	SIEVE_SHIFT = 23,
	CHUNK_BYTES = 1 << 18,
};

struct search {
	struct trial *trial;
	uint64_t *sieve; /* a bit for the hash of each link: nearly every word is none */
	bool has_narrow; /* links that may be 32 bits wide */
};

static uint64_t hash_of(uint64_t value)
{
	return value * 0x9e3779b97f4a7c15ULL >> (64 - SIEVE_SHIFT);
}

static void try_word(const struct search *search, const struct trial_region *region, uint64_t value)
{
	uint64_t hash = hash_of(value);

	if (!value || !(search->sieve[hash / 64] >> hash % 64 & 1))
		return;
	struct trial_link key = { value, .pid = region->place.device ? 0 : region->target->pid };
	struct trial_link *link = table_find(&search->trial->links, &key);

	if (link && link->holder_count++ < TRIAL_MOST_HOLDERS)
		link->holders[link->holder_count - 1] = table_id(&search->trial->regions, region);
}

/*
 * Through its mapping, a read would fill the holes of shared memory. And process_vm_readv() would
 * copy pages that a fork has shared since the plan.
 */
static void search_region(const struct search *search, const struct trial_region *region,
			  uint64_t *words)
{
	int fd = region->place.device ? region->planned->mapping->segment_fd
				      : region->target->memory_fd;

	for (uint64_t at = 0; fd > 0 && at < region->target->region_bytes; at += CHUNK_BYTES) {
		ssize_t bytes = pread(fd, words, CHUNK_BYTES, (off_t)(region->place.offset + at));

		for (ssize_t i = 0; i < bytes / (ssize_t)sizeof(*words); i++) {
			if (words[i] >> 32)
				try_word(search, region, words[i]);
			if (search->has_narrow) {
				try_word(search, region, (uint32_t)words[i]);
				try_word(search, region, words[i] >> 32);
			}
		}
	}
}

bool link_search(struct trial *trial, int stop_fd)
{
	scoped_free uint64_t *sieve = mem_alloc((1 << SIEVE_SHIFT) / 64, sizeof(*sieve));
	scoped_free uint64_t *words = mem_alloc(CHUNK_BYTES, 1);
	struct search search = { trial, sieve, false };

	table_each(const struct trial_link, link, &trial->links) {
		sieve[hash_of(link->value) / 64] |= 1ULL << hash_of(link->value) % 64;
		search.has_narrow |= !(link->value >> 32);
	}
	table_each(const struct trial_region, region, &trial->regions) {
		if (poll(&(struct pollfd){ stop_fd, POLLIN, 0 }, 1, 0) > 0)
			return false;
		search_region(&search, region, words);
	}
	return true;
}
