/* Recipes for the kernel's code. No user can supply that, so it needs no worker. */
#pragma once

#include "protocol/job.h"
#include "symbolize/options.h"
#include "symbolize/places.h"

struct kernel_recipes {
	const struct symbolizer_options *options;
	struct places *places;
	struct finder finder;
	struct binary *binary; /* NULL until it is needed */
	uint64_t opened_ns, function_count;
};

/* As recipe_client_function(). Set `options` and `places` first. */
void kernel_recipes_add(struct kernel_recipes *kernel, const struct site_key *query,
			recipe_list *recipes);
void kernel_recipes_close(struct kernel_recipes *kernel);
