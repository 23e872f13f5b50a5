/* The whole of an open file of the kernel's, of up to 64 MiB. Empty if it cannot be read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct contents {
	uint8_t *bytes; /* followed by a 0, unless they are mapped */
	size_t size;
	bool is_mapped;
};

struct contents contents_read(int fd);
/* Newer kernels let their BTF be mapped, which saves a copy of some megabytes. Else it is read. */
struct contents contents_map(int fd);
void contents_release(struct contents *contents);
