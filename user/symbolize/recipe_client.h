/*
 * Gets the timer's recipes from a worker of their own, which reads no DWARF and so answers quickly.
 * A failure there only leaves the list as it was. One thread at a time makes these calls.
 */
#pragma once

#include "insn/recipes.h"
#include "symbolize/kernel_recipes.h"
#include "symbolize/worker_call.h"

/* It must not move. */
struct recipe_client {
	struct worker_link worker;
	struct kernel_recipes kernel; /* has the options and the places */
	struct table broken_files;    /* ids */
	uint64_t broken_since_ns;
};

void recipe_client_init(struct recipe_client *client, const struct symbolizer_options *options,
			struct places *places);
/* Frees its worker and its memory. It starts anew if it is used again. */
void recipe_client_deinit(struct recipe_client *client);

/* Appends the recipes for every IP of the function at `offset`. */
void recipe_client_function(struct recipe_client *client, const struct code_file *file,
			    uint64_t offset, enum site_kind kind, recipe_list *recipes);
/* For code in no known function: appends a recipe for each query in turn, or none at all. */
void recipe_client_windows(struct recipe_client *client, const struct window_query *queries,
			   size_t count, recipe_list *recipes);
