/* Recipes for the kernel's code. No user can supply that, so it needs no worker. */
#pragma once

#include "symbolize/places.h"
#include "symbolize/symbolizer.h"

struct kernel_recipes {
	const struct symbolizer_options *options;
	struct places *places;
	struct finder finder;
	struct binary *binary; /* NULL until it is needed */
	uint64_t opened_ns, function_count;
};

/* As symbolizer_recipes. Set `options` and `places` first. */
void kernel_recipes_add(struct kernel_recipes *kernel, const struct site_key *query,
			recipe_list *recipes);
void kernel_recipes_close(struct kernel_recipes *kernel);
