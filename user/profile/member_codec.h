/*
 * The members of all types as one zlib stream. As a table they would be two thirds of a snapshot:
 * one sample in the kernel's `task_struct` brings 700 of them.
 */
#pragma once

#include "profile/profile.h"

struct packed_members {
	const void *bytes;
	size_t length, inflated_length;
};

/* The caller frees `bytes`. */
struct packed_members members_pack(const struct profile *profile);
/* Appends them to the profile's members. False if they are damaged, or beyond the limits. */
bool members_unpack(struct packed_members packed, struct profile *profile);
