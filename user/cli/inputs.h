/* Loading INPUT...: snapshots, folders of them, and perf.data files. */
#pragma once

#include "cli/options.h"
#include "output/left_out.h"
#include "profile/filter.h"
#include "symbolize/options.h"

struct input_options {
	uint64_t since_unix_ns, until_unix_ns; /* 0 is no bound */
	text_list debug_dirs;
	bool debuginfod;
	const char *event;
	struct left_out *left_out; /* if set, is added to */
};

/* --since, --until, --debug-dir, --debuginfod and --event, for a struct input_options. */
extern const struct option_spec input_option_specs[];

/* Where these say that debug files are. It borrows their folders. */
static inline struct symbolizer_options input_naming(const struct input_options *options)
{
	return (struct symbolizer_options){ options->debug_dirs.items, options->debug_dirs.count,
					    .debuginfod = options->debuginfod };
}

/* The profile is freed afterwards. */
typedef void input_visitor(void *context, const struct profile *profile);

/*
 * Loads at least the `parts` (enum profile_part) of each input in turn, and follows the enum
 * sample_choice among them. Copies are left out, and
 * from folders also damaged files and all but the commonest unit. Warnings name them. It is an
 * error if a file that is named has another unit, or if nothing is left. 0, or an error once
 * logged.
 */
int inputs_each(struct operands paths, const struct input_options *options, unsigned int parts,
		input_visitor *visit, void *context);
