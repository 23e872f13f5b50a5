/* The address of an access, from the registers as they are after it. */
#pragma once

#include "insn/function.h"
#include "recipe.h"

/* A recipe that gives no address. */
struct recipe recipe_without_address(enum access_op op, enum page_miss why);

/*
 * The recipe for a sample at `ip` that waited on `access`. It may rest on the instructions from
 * `first` up to `access`, which the caller knows to have run in a row. When `access` is the
 * instruction at `ip`, it is taken to be under way.
 */
struct recipe recipe_for_access(const struct function *function, const struct insn *first,
				const struct insn *access, uint64_t ip);
