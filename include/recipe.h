/*
 * How BPF finds the address of the access that a timer sample waited on, without a decoder. User
 * space decodes the code once and files a recipe under a hash of the bytes around the sampled IP.
 */
#pragma once

#include <linux/types.h>

#include "script.h"
#include "vocabulary.h"

enum {
	CODE_BYTES_BEFORE = 24,
	CODE_BYTES_AFTER = 8,
	CODE_PAGE_BYTES = 4096,
};

/* The code around an IP. Bytes outside the IP's 4K page are zero: they may not be mapped. */
struct code_window {
	__u64 words[(CODE_BYTES_BEFORE + CODE_BYTES_AFTER) / 8];
};

static inline __u64 code_window_hash(const struct code_window *window)
{
	__u64 hash = 0;

	for (unsigned int i = 0; i < sizeof(window->words) / sizeof(window->words[0]); i++) {
		hash = (hash ^ window->words[i]) * 0x9e3779b97f4a7c15ULL;
		hash ^= hash >> 29;
	}
	return hash | 1ULL << 63;
}

/* Tells whether compiled code is still what a sample ran. Never 0. */
static inline __u16 code_check_of(__u64 code_hash)
{
	return code_hash >> 16 | 1;
}

/* Registers have their DWARF numbers: 0-15 on x86-64, 0-31 elsewhere. These follow them. */
enum recipe_register {
	RECIPE_REGISTER_IP = 32,  /* the sampled IP */
	RECIPE_REGISTER_TLS = 33, /* the base of x86's fs segment in user mode */
	RECIPE_REGISTER_NONE = 34,
	RECIPE_REGISTERS,
};

enum recipe_extend {
	RECIPE_EXTEND_NONE,
	RECIPE_EXTEND_U32,
	RECIPE_EXTEND_S32,
	RECIPE_EXTEND_PAGE, /* the start of its 4K page, as arm64's adrp takes it */
};

/* base + (extend(index) << shift) + displacement, from the registers as they are at the sample. */
struct recipe_sum {
	__s32 displacement;
	__u8 base, index, shift, extend;
};

enum recipe_flag {
	/* The load overwrote the register `link`, so the address is that of the next node. */
	RECIPE_ESTIMATED = 1 << 0,
	/* A register was overwritten: add recipe_loaded_value() of the 8 bytes at `pointer`. */
	RECIPE_INDIRECT = 1 << 1,
	RECIPE_ADD_TLS = 1 << 2,
	/* These bytes may have a script where they stand, which then overrides this. */
	RECIPE_HAS_SCRIPT = 1 << 3,
	/* A load, after which the same bytes are stored to, as in x++. */
	RECIPE_UPDATES = 1 << 4,
	/* A string move, which reads at `pointer`. */
	RECIPE_TWO_SIDES = 1 << 5,
	/* Control may reach the IP by a jump. Then the address is wrong, and naming retracts it. */
	RECIPE_DOUBTFUL = 1 << 6,
	/* Made with no function at hand, so one from a function replaces it. */
	RECIPE_FROM_WINDOW = 1 << 7,
};

/* Where a sampled function keeps its return address, if its caller is wanted. */
enum return_slot {
	RETURN_SLOT_NONE,
	RETURN_SLOT_LINK,  /* the link register */
	RETURN_SLOT_STACK, /* the word at the stack pointer; later slots are the words above */
	RETURN_SLOTS = 256,
};

/* How a number in memory enters an address. All zero for a pointer. */
struct recipe_loaded {
	__u8 unused_bits; /* the high ones, of 64 */
	__u8 is_signed, shift;
};

/* With neither an operation nor a `page_miss`, it holds a part of a script. */
struct recipe {
	union {
		struct {
			struct recipe_sum address;
			union {
				struct recipe_sum pointer;
				__u8 link;
			};
			struct recipe_loaded loaded;
			/* Equal bytes elsewhere may have another, so naming checks it. */
			__u8 return_slot;
		};
		struct action actions[ACTIONS_IN_PART];
	};
	__u8 op;	/* enum access_op */
	__u8 page_miss; /* enum page_miss: why there is no address; 0 if there is one */
	__u8 flags;	/* enum recipe_flag */
	__u8 is_spare;	/* no sample has asked for it, so it gives way in a full table */
};
_Static_assert(sizeof(struct recipe) == 24, "BPF and the loader share this layout");

static inline int recipe_is_script(const struct recipe *recipe)
{
	return !recipe->op && !recipe->page_miss;
}

struct keyed_recipe {
	__u64 code_hash;
	struct recipe recipe;
};

/* How many top bits of an address the processor ignores. bpf/arch/ and user/arch/ define it. */
extern const unsigned int address_tag_bits;

static inline __u64 untagged(__u64 address)
{
	return (__s64)(address << address_tag_bits) >> address_tag_bits;
}

/* `registers` has RECIPE_REGISTERS entries, and the last is 0. */
static inline __u64 recipe_sum_value(const struct recipe_sum *sum, const __u64 *registers)
{
	__u64 base = sum->base, index = sum->index;

	base = base < RECIPE_REGISTERS ? registers[base] : 0;
	index = index < RECIPE_REGISTERS ? registers[index] : 0;
	if (sum->extend == RECIPE_EXTEND_U32)
		index = (__u32)index;
	else if (sum->extend == RECIPE_EXTEND_S32)
		index = (__s64)(__s32)index;
	else if (sum->extend == RECIPE_EXTEND_PAGE)
		index &= ~(__u64)(CODE_PAGE_BYTES - 1);
	return base + (index << (sum->shift & 63)) + sum->displacement;
}

static inline __u64 recipe_loaded_value(const struct recipe_loaded *loaded, __u64 bytes)
{
	unsigned int unused_bits = loaded->unused_bits & 63;

	bytes <<= unused_bits;
	bytes = loaded->is_signed ? (__u64)((__s64)bytes >> unused_bits) : bytes >> unused_bits;
	return bytes << (loaded->shift & 63);
}
