/* Recipes for the kernel's code. No user can supply that, so it needs no worker. */
#pragma once

#include "debuginfo/recipe_book.h"
#include "symbolize/options.h"
#include "symbolize/places.h"

struct kernel_recipes {
	const struct symbolizer_options *options;
	struct places *places;
	struct finder finder;
	struct binary *binary; /* NULL until it is needed */
	struct recipe_book book;
	uint64_t opened_ns, entries_at_trim;
};

/*
 * As recipe_book_answer(), but the window serves where that fails, or if `others` is NULL. Set
 * `options` and `places` first.
 */
struct recipe kernel_recipes_answer(struct kernel_recipes *kernel, uint64_t address,
				    const struct code_window *window, enum skid skid,
				    recipe_list *others);
void kernel_recipes_close(struct kernel_recipes *kernel);
