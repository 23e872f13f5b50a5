/*
 * The memory of a running process. It is as untrusted as a binary, and changes while we read: no
 * length, count or pointer from it is used unchecked, and every loop over it has a bound.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct remote {
	/* How many bytes it got before the first that it cannot read. */
	size_t (*read)(void *context, uint64_t address, void *bytes, size_t count);
	void *context;
	/* What one question may still take. Past either, all reads fail. */
	size_t reads_left, bytes_left;
	bool has_failed; /* some read did, since the question began */
};

/* A read is a system call of a microsecond or two, so take a whole struct or table at once. */
bool remote_read(struct remote *remote, uint64_t address, void *bytes, size_t count);
/* An unsigned number of 1, 2, 4 or 8 bytes; 0 on failure. */
uint64_t remote_number(struct remote *remote, uint64_t address, size_t bytes);
/* A C string that fits in `room` with its zero. `text` is empty on failure. */
bool remote_text(struct remote *remote, uint64_t address, char *text, size_t room);

static inline uint64_t remote_word(struct remote *remote, uint64_t address)
{
	return remote_number(remote, address, sizeof(uint64_t));
}
