/* Our own walk of the page tables: address -> page size, frame, node and folio. */
#pragma once

#include "registers.h"

enum {
	MAX_LEVELS = 5,
};

struct page_found {
	__u64 physical_address;
	__u32 shift; /* 0 if nothing is mapped */
};

struct walk {
	__u64 table, address;
	__u32 level; /* of `table`, plus 1 */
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

static __always_inline __u32 index_bits(void)
{
	return options.page_shift - 3;
}

/* Of the memory that one entry covers. Level 0 holds the entries of base pages. */
static __always_inline __u32 shift_at(__u32 level)
{
	return options.page_shift + level * index_bits();
}

#if defined(__TARGET_ARCH_x86)

enum {
	ENTRY_PRESENT = 1 << 0,
	ENTRY_HUGE = 1 << 7,
	ENTRY_PROT_NONE = 1 << 8, /* also a NUMA hint; the frame is then stored inverted */
};

/* Sets where the walk begins. False if no table could map the address. */
static __always_inline bool start_walk(struct walk *walk)
{
	__u32 spare_bits = 64 - shift_at(walk->level);

	return (__s64)(walk->address << spare_bits) >> spare_bits == (__s64)walk->address;
}

static __always_inline bool entry_is_table(__u64 entry, __u32 level)
{
	return level && (entry & (ENTRY_PRESENT | ENTRY_HUGE)) == ENTRY_PRESENT;
}

static __always_inline bool entry_is_page(__u64 entry)
{
	return entry & (ENTRY_PRESENT | ENTRY_PROT_NONE);
}

static __always_inline __u64 entry_frame(__u64 entry)
{
	return (entry & ENTRY_PRESENT ? entry : ~entry) & page_tables.frame_mask;
}

static __always_inline __u32 contiguous_bits(__u64 entry __attribute__((unused)),
					     __u32 level __attribute__((unused)))
{
	return 0;
}

#else

enum {
	ENTRY_VALID = 1 << 0,
	ENTRY_TABLE = 1 << 1,
	ENTRY_CONTIGUOUS_BIT = 52,
};

/* The kernel's half has tables of its own, and the top one need not be full. */
static __always_inline bool start_walk(struct walk *walk)
{
	__u32 address_bits = page_tables.kernel_address_bits;

	if (!in_kernel(walk->address))
		return !(walk->address >> shift_at(walk->level));
	walk->table = page_tables.kernel_table;
	walk->address += 1ULL << address_bits;
	return walk->table && !(walk->address >> address_bits);
}

static __always_inline bool entry_is_table(__u64 entry, __u32 level)
{
	return level && (entry & ENTRY_VALID) && (entry & ENTRY_TABLE);
}

static __always_inline bool entry_is_page(__u64 entry)
{
	return entry & (ENTRY_VALID | page_tables.invalid_but_present);
}

/* With 64K pages, bits 51:48 of the address are kept in bits 15:12. */
static __always_inline __u64 entry_frame(__u64 entry)
{
	return (entry & page_tables.frame_mask) |
	       (options.page_shift == 16 ? (entry & 0xf000) << 36 : 0);
}

/* A run of marked entries takes one place in the TLB, and the kernel counts it as one page. */
static __always_inline __u32 contiguous_bits(__u64 entry, __u32 level)
{
	if (!(entry >> ENTRY_CONTIGUOUS_BIT & 1) || level > 1)
		return 0;
	if (options.page_shift == 12)
		return 4;
	return options.page_shift == 14 && !level ? 7 : 5;
}

#endif

/* The page's shift, or 0. Without a result, r0 could end as a stack address, which is refused. */
static __noinline __u32 walk_page_tables(__u64 table, __u64 address, __u64 *physical_address)
{
	struct walk walk = { .table = table, .address = address, .level = page_tables.levels };

	if (!start_walk(&walk))
		return 0;
	for (int i = 0; i < MAX_LEVELS; i++) {
		__u32 shift = shift_at(--walk.level);
		__u64 index = walk.address >> shift & ((1 << index_bits()) - 1);
		__u64 entry = read_word(walk.table + index * 8), within = (1ULL << shift) - 1;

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

/* The node, and whether a base page is part of a larger folio, from the frame's struct page. */
static __always_inline void describe_frame(const struct page_found *found, struct count_key *key)
{
	struct {
		__u64 flags, compound_head;
	} page;
	__u64 frame = found->physical_address >> options.page_shift;

	key->node = page_tables.only_node;
	if (!page_tables.vmemmap || !could_be_memory(found->physical_address) ||
	    (key->node && found->shift >= options.pmd_shift))
		return;
	if (read_kernel_memory(&page, sizeof(page),
			       page_tables.vmemmap + frame * loader.page_struct_bytes))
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
			key->page_miss =
				page_tables.levels ? PAGE_MISS_NOT_PRESENT : PAGE_MISS_NO_WALK;
		return;
	}
	if (!key->page_shift) {
		key->page_shift = found.shift;
		key->page_size_from = PAGE_FROM_WALK;
	}
	if (!sample->physical_address)
		sample->physical_address = found.physical_address;
	describe_frame(&found, key);
}
