/* The part of a script that tests whether a sample is as one way would have left it. */
#pragma once

#include "insn/formula.h"

/* The values that the flags can have at its end, by the branches that it passed. */
uint16_t path_leaves_flags(const struct function *function, const struct path *path);
/* The most telling first, as long as the script stays within `limit` actions. */
void way_add_tests(struct script *script, const struct function *function, const struct path *path,
		   size_t limit);
/* For a path that starts where `call` returned: its return address still lies below the stack. */
void way_test_return(struct script *script, const struct abi *abi, const struct path *path,
		     const struct insn *call);
