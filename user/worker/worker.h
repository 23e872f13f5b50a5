/* The process that parses binaries: this program again, started with a hidden argument. */
#pragma once

#include <stdbool.h>

/* Every program that uses a symbolizer must start its main() with these two. */
bool worker_is_requested(int argc, char **argv);
int worker_main(void);
