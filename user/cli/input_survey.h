/* A first, quick look at the snapshots that folders gave, to choose the unit of their report. */
#pragma once

#include "cli/input_list.h"

/*
 * Finds the unit that most of them have within the period; in a tie, faults lose. Returns the path
 * of one that has it, or NULL if none can be read. Marks files that it finds outside the period.
 */
const char *input_survey(input_list *files, uint64_t since_unix_ns, uint64_t until_unix_ns,
			 enum unit *unit);
