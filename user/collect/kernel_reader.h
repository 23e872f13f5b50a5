/* Reads the running kernel's memory through BPF, with no sampling. */
#pragma once

#include "symbolize/symbolizer.h"

/* Sets `read_kernel` and `context`. 0, or -errno once logged. Close it in either case. */
int kernel_reader_open(struct symbolizer_options *options);
void kernel_reader_close(struct symbolizer_options *options);
