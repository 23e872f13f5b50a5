/* Finds what else of its type the code around an access touches: see profile/companions.h. */
#pragma once

#include "insn/neighbours.h"
#include "types/typer.h"

/* Serves one function. Zero it at first. */
struct companion_finder {
	const struct function *function;
	struct typed_function *typed;
	struct known_access *accesses;	 /* by instruction, typed as they are needed */
	struct neighbours neighbours[2]; /* of the last block, by enum direction */
};

void companion_finder_clear(struct companion_finder *finder);
/* For the caller to free. NULL where no order of the type's fields would save a cache line. */
char *companions_find(struct companion_finder *finder, const struct function *function,
		      struct typed_function *typed, const struct insn *insn);
