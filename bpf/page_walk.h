/* Our own walk of the page tables: address -> page size, frame, node and folio. */
#pragma once

#include "arch.h"

enum {
	MAX_LEVELS = 5,
	MAX_ENTRIES = 8192, /* of a table. The verifier wants a bound */
	LARGEST_FOLIO_STRUCTS_SHIFT = 24,
};

struct page_found {
	__u64 physical_address;
	__u32 shift; /* 0 if nothing is mapped */
};

static __always_inline __u64 read_word(__u64 address)
{
	__u64 word;

	read_kernel_memory(&word, sizeof(word), address);
	return word;
}

/* A device's frame, or one with a confidential VM's shared bit, may lie beyond all memory. */
static __always_inline bool could_be_memory(__u64 physical_address)
{
	return physical_address + page_tables.linear_offset - page_tables.linear_start <
	       page_tables.linear_bytes;
}

/* The page's shift, or 0. Without a result, r0 could end as a stack address, which is refused. */
static __noinline __u32 walk_page_tables(__u64 table, __u64 address, __u64 *physical_address)
{
	struct walk walk = { .table = table, .address = address, .level = page_tables.levels };

	if (!start_walk(&walk))
		return 0;
	for (int i = 0; i < MAX_LEVELS; i++) {
		__u32 index_bits = shift_at(walk.level) - shift_at(walk.level - 1);
		__u32 shift = shift_at(--walk.level);
		__u64 index = walk.address >> shift & ((1 << index_bits) - 1) & (MAX_ENTRIES - 1);
		__u64 entry = entry_value(read_word(walk.table + index * 8)),
		      within = (1ULL << shift) - 1;

		if (!entry_is_table(entry, walk.level)) {
			*physical_address = (entry_frame(entry) & ~within) | (address & within);
			return entry_is_page(entry) ? shift + contiguous_bits(entry, walk.level)
						    : 0;
		}
		if (!could_be_memory(entry_frame(entry)))
			return 0;
		walk.table = entry_frame(entry) + page_tables.linear_offset;
	}
	return 0;
}

/* By the lowest bit of its folio's mapping. A tail that holds no pointer to its head gives 0. */
static __always_inline __u64 is_anonymous(__u64 page, __u64 compound_head)
{
	__u64 to_head = (page - (compound_head - 1)) & -(compound_head & 1);

	if (to_head >> LARGEST_FOLIO_STRUCTS_SHIFT)
		return 0;
	return read_word(page - to_head + bpf_core_field_offset(struct page, mapping)) & 1;
}

/* The node, and what kind of folio the page is part of, from the frame's struct page. */
static __always_inline void describe_frame(const struct page_found *found, struct sample *sample)
{
	struct {
		__u64 flags, compound_head;
	} page;
	struct count_key *key = &sample->key;
	__u64 frame = found->physical_address >> options.page_shift;
	__u64 address = page_tables.vmemmap + frame * loader.page_struct_bytes;

	key->node = page_tables.only_node;
	if (!page_tables.vmemmap || !could_be_memory(found->physical_address) ||
	    read_kernel_memory(&page, sizeof(page), address))
		return;
	if (!in_kernel(sample->address))
		key->flags |= is_anonymous(address, page.compound_head) * SAMPLE_ANONYMOUS;
	if (key->node && found->shift >= options.pmd_shift)
		return;
	if (!key->node && loader.node_bits)
		key->node = (page.flags >> (64 - loader.node_bits)) + 1;
	bool large =
		(page.compound_head | page.flags >> bpf_core_enum_value(enum pageflags, PG_head)) &
		1;

	key->flags |= large ? SAMPLE_LARGE_FOLIO : SAMPLE_SMALL_FOLIO;
}

/* Completes a sample that has an address. A size that the kernel gave stands. */
static __always_inline void find_data_page(__u64 pgd, struct sample *sample)
{
	struct count_key *key = &sample->key;
	struct page_found found = {};

	if (page_tables.levels)
		found.shift = walk_page_tables(pgd, sample->address, &found.physical_address);
	if (!found.shift) {
		if (!key->page_shift)
			key->page_miss = page_tables.levels ? why_unmapped(sample->address)
							    : PAGE_MISS_NO_WALK;
		return;
	}
	if (!key->page_shift) {
		key->page_shift = found.shift;
		key->page_size_from = PAGE_FROM_WALK;
	}
	if (!sample->physical_address)
		sample->physical_address = found.physical_address;
	describe_frame(&found, sample);
}
