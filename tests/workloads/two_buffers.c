/* Stalls on two buffers of one type, which only the fields that point to them tell apart. */
#include <stdint.h>
#include <stdlib.h>

#include "workload.h"

enum {
	ENTRIES = 1 << 20
};

struct index {
	uint32_t *heads, *chains;
};

static struct index *volatile shared;

static LOOP uint32_t follow(const struct index *index, uint32_t at)
{
	for (int i = 0; i < 100000; i++)
		at = index->chains[index->heads[at]];
	return at;
}

static uint32_t *scattered(uint32_t step)
{
	uint32_t *entries = malloc(ENTRIES * sizeof(*entries));

	for (uint32_t i = 0; i < ENTRIES; i++)
		entries[i] = (i * 40501 + step) % ENTRIES;
	return entries;
}

int main(void)
{
	static struct index index;
	uint32_t at = 0;

	index = (struct index){ scattered(1), scattered(2) };
	shared = &index;
	while (cpu_seconds() < 0.3)
		at = follow(shared, at);
	return at == ENTRIES;
}
