/* Makes the recipes by which BPF computes a timer sample's address. */
#pragma once

#include "insn/function.h"
#include "recipe.h"

typedef VEC(struct keyed_recipe) recipe_list;

/* Where a core's interrupts land, when it is waiting for an access. */
enum skid {
	SKID_NEXT, /* on the instruction after it */
	SKID_NONE, /* on the access, which has changed no register yet */
};

/* Where a call leaves its return address. A miss carries only that word. */
static inline enum return_slot abi_entry_return_slot(const struct abi *abi)
{
	return abi->entry_cfa_offset ? RETURN_SLOT_STACK : RETURN_SLOT_LINK;
}

struct placed_recipe {
	uint64_t address;
	size_t index; /* of its instruction */
	struct keyed_recipe keyed;
};

/*
 * Fills one recipe for each instruction, so `recipes` needs room for function->insns.count, and
 * returns how many it filled. The function's addresses must equal the running ones modulo 4K.
 * `return_slots` has one for each instruction too, or is NULL.
 */
size_t recipes_of_function(const struct function *function, enum skid skid,
			   const uint8_t *return_slots, struct placed_recipe *recipes);
/* What BPF would hash at a sample at `ip`; 0 if the code cannot be read. */
uint64_t recipe_hash_at(const struct code_reader *reader, uint64_t ip);
/* Likewise, what it would look a script up by. */
uint64_t script_key_at(const struct code_reader *reader, uint64_t ip);

/*
 * The recipe for an IP from its window alone, for code with no known function. Its op is
 * OP_UNKNOWN, with a page_miss, when the bytes before the IP can be read in ways that disagree.
 * Only the low 12 bits of `ip` matter.
 */
struct recipe recipe_from_window(const struct isa *isa, enum skid skid,
				 const struct code_window *window, uint64_t ip);

/*
 * What to keep when two places with one window have different recipes: the part that they agree on.
 * Both must come from whole functions.
 */
struct recipe recipe_merge(const struct recipe *a, const struct recipe *b);
