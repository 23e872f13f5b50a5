/* A first, quick look at the snapshots that folders gave, to choose the unit of their report. */
#pragma once

#include "cli/input_list.h"

struct input_unit {
	const char *path; /* of a file that has it; NULL if the first that is read is to decide */
	enum unit unit;
	bool is_beside; /* that of PMUs that ran beside the timer */
};

/*
 * The unit that `choice` (enum sample_choice) leads to, or else the commonest among the snapshots
 * of folders. Marks files that it finds to lie outside the period.
 */
struct input_unit input_survey(input_list *files, uint64_t since_unix_ns, uint64_t until_unix_ns,
			       unsigned int choice);
