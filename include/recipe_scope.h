/*
 * Anyone can write code with the bytes, or the hash, of another's. So the recipe table's keys also
 * depend on whose code it is, and on a secret that only BPF and the loader have.
 */
#pragma once

#include <linux/types.h>

static inline __u64 secret_mix(__u64 secret, __u64 value)
{
	for (int round = 0; round < 3; round++) {
		value = (value ^ secret) * 0x9e3779b97f4a7c15ULL;
		value ^= value >> 32;
	}
	return value;
}

/* The saved ids keep a set-id program apart from the user who started it. */
static inline __u64 user_scope(__u64 secret, __u32 uid, __u32 saved_uid, __u32 saved_gid)
{
	return secret_mix(secret_mix(secret, uid), (__u64)saved_gid << 32 | saved_uid);
}

/* No task has the id -1. */
static inline __u64 kernel_scope(__u64 secret)
{
	return user_scope(secret, -1, -1, -1);
}

/* `hash` is that of a window, or of a script's part. Never 0. */
static inline __u64 key_in_scope(__u64 scope, __u64 hash)
{
	return secret_mix(scope, hash) | 1ULL << 63;
}
