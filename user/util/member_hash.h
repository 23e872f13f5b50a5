/* What keeps two types of one name apart. Snapshots hold it, so it must not change. */
#pragma once

#include <stdint.h>
#include <string.h>
#include <xxhash.h>

/* Adds a direct member's name and place to the hash of those before it, which starts as 0. */
static inline uint32_t member_hash(uint32_t before, const char *name, uint64_t offset,
				   uint8_t bit_offset, uint8_t bit_count)
{
	uint64_t place[] = { offset, bit_offset, bit_count };

	return XXH32(name, strlen(name), XXH32(place, sizeof(place), before));
}
