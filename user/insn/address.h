/* The address of an access, from the registers at a sample. */
#pragma once

#include "insn/function.h"
#include "recipe.h"

/* A recipe that gives no address. */
struct recipe recipe_without_address(enum access_op op, enum page_miss why);

/* The recipe for a sample on `access` itself, which has not finished. */
struct recipe recipe_before_access(const struct abi *abi, const struct insn *access);

/* The recipe for a sample where a call has returned to. */
struct recipe recipe_after_return(const struct abi *abi);

/*
 * The recipe for a sample at `ip`, just after `access`. It may rest on the instructions from
 * `first` up to `access`, which the caller knows to have run in a row.
 */
struct recipe recipe_after_access(const struct function *function, const struct insn *first,
				  const struct insn *access, uint64_t ip);

/* Whether it is a load whose block soon stores to the same place. */
bool loads_to_update(const struct function *function, const struct insn *load);
