#pragma once

#include "cli/inputs.h"
#include "output/commands.h"

/* Zeroed if one of them cannot be read again, as a pipe, or has a name that cannot be typed. */
struct saved_inputs saved_inputs_of(struct operands paths, const struct input_options *options);
