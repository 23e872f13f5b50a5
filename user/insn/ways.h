/* Writes the scripts of script.h. */
#pragma once

#include "insn/function.h"
#include "insn/script_writer.h"

/*
 * The script for a timer sample at `next`, which has that recipe by its window. False if none would
 * tell more than the recipe and naming do.
 */
bool ways_write_script(const struct function *function, const struct insn *next,
		       const struct recipe *recipe, struct script *script);
