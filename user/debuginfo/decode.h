/* Decodes the functions of an opened binary. For a file, only the worker runs this. */
#pragma once

#include "debuginfo/binary.h"
#include "insn/recipes.h"

/*
 * The function around `address`, with its cold parts, or a slice of a large one; NULL if it has no
 * known bounds or cannot be decoded. With `reads_dwarf`, the debug info may tell of parts that the
 * symbols do not.
 */
struct function *decode_function_at(struct binary *binary, uint64_t address, bool reads_dwarf);
/* Whether that fails for the function's size. */
bool decode_is_too_large(struct binary *binary, uint64_t address);
/* Appends the recipes for every IP of that function; of a large one, for those near `address`. */
void decode_recipes_at(struct binary *binary, uint64_t address, enum skid skid,
		       recipe_list *recipes);
