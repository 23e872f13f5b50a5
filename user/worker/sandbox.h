/* Confines the worker to the descriptors that it is handed. */
#pragma once

#include <stdint.h>

/* A sanitizer needs many system calls and terabytes of address space, so it loosens the limits. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define IS_SANITIZED 1
#elif defined(__has_feature)
#define IS_SANITIZED __has_feature(address_sanitizer)
#else
#define IS_SANITIZED 0
#endif

/*
 * Drops the user id where it may and every capability, sets resource limits, and filters system
 * calls. Descriptors after `lifeline_fd` are closed. Returns 0, or -ENOSYS if all but the filter is
 * in place, or another -errno. The heap gets at most `memory_bytes`, and a memory file a quarter.
 */
int sandbox_enter(int lifeline_fd, uint64_t memory_bytes);
