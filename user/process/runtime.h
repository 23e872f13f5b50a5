/* Tells a process's allocator or runtime from the libraries that it maps. */
#pragma once

#include "vocabulary.h"

/* What `so_far` becomes on seeing this mapping: any other outranks glibc, which they all use. */
enum runtime runtime_after_mapping(enum runtime so_far, const char *path);
