/* Addresses like table[hash >> 34 & mask], where the load overwrote the index and left the hash. */
#pragma once

#include "insn/insn.h"
#include "recipe.h"

/*
 * `recipe` comes as the operand is written. If its overwritten register was cut out of a surviving
 * one by the instructions from `first` on, this replaces it by those bits and returns true.
 */
bool rebuild_masked_index(const struct insn *first, const struct insn *access,
			  struct recipe *recipe);
