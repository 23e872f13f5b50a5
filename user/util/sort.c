#include "util/sort.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
	FEW_ITEMS = 16,
	MOST_DIGIT_BITS = 8,
};

struct items {
	char *at;
	size_t count, bytes;
};

static char *item_at(struct items items, size_t index)
{
	return items.at + index * items.bytes;
}

static uint64_t word_at(const char *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return word;
}

static uint64_t key_at(struct items items, size_t index)
{
	return word_at(item_at(items, index));
}

static inline void swap(struct items items, size_t a, size_t b)
{
	char *left = item_at(items, a), *right = item_at(items, b);

	for (size_t at = 0; at < items.bytes; at += sizeof(uint64_t)) {
		uint64_t word = word_at(left + at);

		memmove(left + at, right + at, sizeof(word));
		memcpy(right + at, &word, sizeof(word));
	}
}

static void insertion_sort(struct items items)
{
	for (size_t i = 1; i < items.count; i++) {
		for (size_t at = i; at && key_at(items, at - 1) > key_at(items, at); at--)
			swap(items, at - 1, at);
	}
}

/* The bits in which keys differ, or none if they are in order already. */
static uint64_t unsorted_bits(struct items items)
{
	uint64_t bits = 0;
	bool descends = false;

	for (size_t i = 1; i < items.count; i++) {
		bits |= key_at(items, i - 1) ^ key_at(items, i);
		descends |= key_at(items, i - 1) > key_at(items, i);
	}
	return descends ? bits : 0;
}

/* An American flag sort. Each level takes at least four bits, so it goes at most 16 deep. */
static void radix_sort(struct items items)
{
	if (items.count <= FEW_ITEMS) {
		insertion_sort(items);
		return;
	}
	uint64_t bits = unsorted_bits(items);

	if (!bits)
		return;
	int top = 64 - __builtin_clzll(bits), width = 63 - __builtin_clzll(items.count);

	width = width < MOST_DIGIT_BITS ? width : MOST_DIGIT_BITS;
	size_t shift = top > width ? top - width : 0, mask = (1U << width) - 1;
	size_t next[1 << MOST_DIGIT_BITS], end[1 << MOST_DIGIT_BITS];

	memset(end, 0, (mask + 1) * sizeof(*end));
	for (size_t i = 0; i < items.count; i++)
		end[key_at(items, i) >> shift & mask]++;
	for (size_t digit = 0, sum = 0; digit <= mask; digit++) {
		next[digit] = sum;
		end[digit] = sum += end[digit];
	}
	/* A sweep sends each item home without waiting for the one that it displaces. */
	for (bool moved = true; moved;) {
		moved = false;
		for (size_t digit = 0; digit <= mask; digit++) {
			for (size_t at = next[digit]; at < end[digit]; at++, moved = true)
				swap(items, at, next[key_at(items, at) >> shift & mask]++);
		}
	}
	for (size_t digit = 0, start = 0; digit <= mask; start = end[digit++]) {
		if (end[digit] - start > 1)
			radix_sort((struct items){ item_at(items, start), end[digit] - start,
						   items.bytes });
	}
}

void sort_by_key(void *items, size_t count, size_t item_bytes,
		 int (*compare_ties)(const void *, const void *))
{
	struct items all = { items, count, item_bytes };

	radix_sort(all);
	for (size_t start = 0, end = 1; compare_ties && start < count; start = end++) {
		while (end < count && key_at(all, end) == key_at(all, start))
			end++;
		if (end - start > 1)
			qsort(item_at(all, start), end - start, item_bytes, compare_ties);
	}
}
