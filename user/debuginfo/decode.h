/* Decodes the functions of an opened binary. For a file, only the worker runs this. */
#pragma once

#include "debuginfo/binary.h"

/*
 * The function around `address`, with its cold parts, or a slice of a large one; NULL if it has no
 * known bounds or cannot be decoded. With `reads_dwarf`, the debug info may tell of parts that the
 * symbols do not.
 */
struct function *decode_function_at(struct binary *binary, uint64_t address, bool reads_dwarf);
/* Whether that fails for the function's size. */
bool decode_is_too_large(struct binary *binary, uint64_t address);
/* As decode_function_at, with no DWARF, and only so much of a large function as recipes need. */
struct function *decode_for_recipes(struct binary *binary, uint64_t address);
/* It lasts as long as the binary. */
struct code_reader decode_reader(struct binary *binary);
