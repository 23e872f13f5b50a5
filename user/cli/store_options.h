/* The options of the commands that fill a folder with snapshots. */
#pragma once

#include "agent/store.h"
#include "cli/options.h"

/* --output-dir, --keep and --max-size, for a struct store_options. */
extern const struct option_spec store_option_specs[];

/* 0, or EXIT_USAGE once logged. */
int store_options_check(const struct store_options *options);
