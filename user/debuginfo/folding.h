/*
 * Compilers and linkers fold functions with the same machine code into one. The debug info then
 * describes one of them, whose types need not be those of the one that was called.
 */
#pragma once

#include "debuginfo/die_directory.h"

/* `functions` is filled where names alone cannot tell a twin from an alias. */
bool function_is_folded(struct binary *binary, struct die_directory *functions, uint64_t entry);
