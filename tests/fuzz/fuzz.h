/* What the libFuzzer targets have in common. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "util/alloc.h"
#include "util/scope.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input as a file, read from its start. The caller closes it. */
static inline int input_fd(const uint8_t *data, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	if (fd < 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
		abort();
	return fd;
}

/* The input as a string, which the caller frees. */
static inline char *input_text(const uint8_t *data, size_t size)
{
	return memcpy(mem_alloc(size + 1, 1), data, size);
}

static inline void require(int holds)
{
	if (!holds)
		abort();
}
