/* Finds a binary that has another name or folder in a later profile, so that its rows match. */
#pragma once

#include "profile/query.h"

/* What some profiles call their binaries. A zeroed one takes nothing in, and gives no renames. */
struct binary_names {
	struct query *processes, *binaries, *functions, *mappings;
};

/* The texts belong to the two struct binary_names. */
struct rename {
	enum key key; /* KEY_COMM, KEY_DSO or KEY_MAPPING */
	const char *old, *new;
};

typedef VEC(struct rename) rename_list;

void binary_names_init(struct binary_names *names, const struct filter *filter);
void binary_names_add(struct binary_names *names, const struct profile *profile);
void binary_names_clear(struct binary_names *names);

/* Whether one of these keys can hold a binary's name. */
bool renames_apply_to(const struct key_list *keys);
/* Those that show in `keys`. With `is_same_work`, the two main programs are one in any case. */
rename_list renames_find(const struct binary_names *old, const struct binary_names *new,
			 const struct key_list *keys, bool is_same_work);
/* A sorted copy of the query, with the new names. */
struct query *renames_apply(const rename_list *renames, const struct query *old);
