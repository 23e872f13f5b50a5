#include "host/link_search.h"

#include <poll.h>

#include "process/residency.h"
#include "process/segment.h"
#include "util/scope.h"

enum {
	SIEVE_SHIFT = 23,
	CHUNK_PAGES = 32,
};

struct search {
	struct trial *trial;
	uint64_t *sieve; /* a bit for the hash of each link: nearly every word is none */
	uint64_t *words; /* room for a page */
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

static void search_page(const struct search *search, const struct trial_region *region, int fd,
			uint64_t offset)
{
	uint64_t *words = search->words;
	ssize_t bytes = pread(fd, words, getpagesize(), (off_t)offset);

	for (ssize_t i = 0; i < bytes / (ssize_t)sizeof(*words); i++) {
		if (words[i] >> 32)
			try_word(search, region, words[i]);
		if (search->has_narrow) {
			try_word(search, region, (uint32_t)words[i]);
			try_word(search, region, words[i] >> 32);
		}
	}
}

/*
 * Through its mapping, a read would fill the holes of shared memory. And process_vm_readv() would
 * copy pages that a fork has shared since the plan. A page that is not resident would be swapped
 * in, and a file that was mapped there since could keep us waiting.
 */
static void search_region(const struct search *search, const struct trial_region *region)
{
	const struct promotion_target *target = region->target;
	int fd = region->place.device ? region->planned->mapping->segment_fd : target->memory_fd;
	uint64_t page_bytes = getpagesize(), end = region->place.offset + target->region_bytes;
	unsigned char is_resident[CHUNK_PAGES];

	for (uint64_t at = region->place.offset; fd > 0 && at < end;
	     at += CHUNK_PAGES * page_bytes) {
		if (!(region->place.device ? segment_find_resident(fd, at, CHUNK_PAGES, is_resident)
					   : residency_find_anonymous(target->pagemap_fd, at,
								      CHUNK_PAGES, is_resident)))
			return;
		for (size_t i = 0; i < CHUNK_PAGES; i++)
			if (is_resident[i])
				search_page(search, region, fd, at + i * page_bytes);
	}
}

bool link_search(struct trial *trial, int stop_fd)
{
	scoped_free uint64_t *sieve = mem_alloc((1 << SIEVE_SHIFT) / 64, sizeof(*sieve));
	scoped_free uint64_t *words = mem_alloc(getpagesize(), 1);
	struct search search = { trial, sieve, words, false };

	table_each(const struct trial_link, link, &trial->links) {
		sieve[hash_of(link->value) / 64] |= 1ULL << hash_of(link->value) % 64;
		search.has_narrow |= !(link->value >> 32);
	}
	table_each(const struct trial_region, region, &trial->regions) {
		if (poll(&(struct pollfd){ stop_fd, POLLIN, 0 }, 1, 0) > 0)
			return false;
		search_region(&search, region);
	}
	return true;
}
