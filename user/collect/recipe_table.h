/* The recipes that BPF looks up, in a set-associative table that it shares with us. */
#pragma once

#include "collect/sampler.h"

/* NULL if there is none. */
const struct recipe *recipe_table_find(const struct sampler *sampler, uint64_t scope,
				       uint64_t code_hash);
/* A full set evicts, spare recipes first. Two recipes for equal bytes merge into what holds for
 * both. */
void recipe_table_add(struct sampler *sampler, uint64_t scope, const struct keyed_recipe *recipes,
		      size_t count);
/*
 * Those that were made from whole functions, of all scopes, with the table's keys for hashes.
 * `recipes` has room for the full table.
 */
size_t recipe_table_list(const struct sampler *sampler, struct keyed_recipe *recipes);
/* Takes such a list back. It serves only under the secret that it was made with. */
void recipe_table_restore(struct sampler *sampler, const struct keyed_recipe *recipes,
			  size_t count);
