/* The options that `record`, `top` and `agent` share: what to sample, and how. */
#pragma once

#include "cli/options.h"
#include "collect/collector.h"

/* Both fill a struct sampling_options. */
extern const struct option_spec target_option_specs[], source_option_specs[];

struct sampling_options {
	struct collector_options collector;
	text_list debug_dirs;
};

/* Completes `collector`, and refuses options that contradict. 0, or EXIT_USAGE once logged. */
int sampling_options_check(struct sampling_options *options);
void sampling_options_deinit(struct sampling_options *options);
