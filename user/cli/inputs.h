/* Loading INPUT...: snapshots, folders of them, and perf.data files. */
#pragma once

#include "cli/options.h"
#include "output/left_out.h"
#include "profile/filter.h"

struct input_options {
	uint64_t since_unix_ns, until_unix_ns; /* 0 is no bound */
	text_list debug_dirs;
	const char *event;
	struct left_out *left_out; /* if set, is added to */
};

/* --since, --until, --debug-dir and --event, for a struct input_options. */
extern const struct option_spec input_option_specs[];

/* The profile is freed afterwards. */
typedef void input_visitor(void *context, const struct profile *profile);

/*
 * Loads at least the `parts` (enum profile_part) of each input in turn. Copies are left out, and
 * from folders also damaged files and all but the commonest unit. Warnings name them. It is an
 * error if a file that is named has another unit, or if nothing is left. 0, or an error once
 * logged.
 */
int inputs_each(struct operands paths, const struct input_options *options, unsigned int parts,
		input_visitor *visit, void *context);
