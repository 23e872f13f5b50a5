/*
 * Timer samples in code that has no recipe yet. A thread of their own waits for the worker, fills
 * the recipe table and works their addresses out, so that no drain waits for a binary.
 */
#pragma once

#include "collect/sampler.h"
#include "process/tracker.h"
#include "symbolize/recipe_client.h"

struct recipe_miss {
	struct ring_record record;
	struct code_place code; /* it holds a reference to the file */
	struct stack *stack;	/* its own copy, or NULL */
	uint64_t leaf_caller;	/* set with the address; 0 unless the function has no frame */
};

/* Gets each miss back once, with its address or a page_miss, on the thread that added it. */
typedef void recipe_miss_visitor(void *context, const struct recipe_miss *miss);

struct recipe_misses;

/* From now on, the recipe table and `client` are the thread's. 0, or -errno once
 * logged. */
int recipe_misses_create(struct sampler *sampler, struct recipe_client *client, enum skid skid,
			 recipe_miss_visitor *count, void *context, struct recipe_misses **result);
void recipe_misses_destroy(struct recipe_misses *misses);

/* Takes over what `miss` holds. If too many wait, it comes back at once as `no-recipe`. */
void recipe_misses_add(struct recipe_misses *misses, struct recipe_miss *miss);
/* Readable when recipe_misses_service() has some to give back. */
int recipe_misses_fd(const struct recipe_misses *misses);
/* Gives back those that are done, and starts on the rest. With `waits`, none is left afterwards. */
void recipe_misses_service(struct recipe_misses *misses, bool waits);
/* When the oldest that waits was sampled, or UINT64_MAX. */
uint64_t recipe_misses_oldest_ns(const struct recipe_misses *misses);
