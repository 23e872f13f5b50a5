/* Keeps the parsed kallsyms, since the kernel takes tens of milliseconds to print it. Thread-safe.
 */
#pragma once

#include <stdint.h>

struct kallsyms_store;

/* The core's symbols are also kept in `cache_dir_fd`, unless that is -1, until the next boot. */
struct kallsyms_store *kallsyms_store_create(int cache_dir_fd);
void kallsyms_store_destroy(struct kallsyms_store *store);
/* A read-only descriptor of an enum kallsyms_part, or -errno. */
int kallsyms_store_open(struct kallsyms_store *store, uint32_t part);
