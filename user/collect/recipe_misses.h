/*
 * Timer samples in code that has no recipe yet. A thread of their own waits for the worker, fills
 * the recipe table and works their addresses out, so that no drain waits for a binary.
 */
#pragma once

#include "collect/sink.h"
#include "symbolize/recipe_client.h"

struct recipe_misses;

/*
 * From now on, the recipe table and `client` are the thread's. `epoll_fd` becomes readable when a
 * service is needed. 0, or -errno once logged.
 */
int recipe_misses_create(struct sink *sink, struct recipe_client *client, enum skid skid,
			 int epoll_fd, struct recipe_misses **result);
void recipe_misses_destroy(struct recipe_misses *misses);

/* It reaches the sink once: from a later service, or now as `no-recipe` if too many wait. */
void recipe_misses_add(struct recipe_misses *misses, const struct ring_record *record,
		       const struct stack *stack);
/* When the ring must be read and a service follow, though BPF wakes nobody; or UINT64_MAX. */
uint64_t recipe_misses_next_look_ns(const struct recipe_misses *misses);
/*
 * Counts those that are done, and starts on the rest. The ring was read from `looked_ns` on. With
 * `waits`, none is left afterwards.
 */
void recipe_misses_service(struct recipe_misses *misses, uint64_t looked_ns, bool waits);
/* When the oldest that waits was sampled, or UINT64_MAX. */
uint64_t recipe_misses_oldest_ns(const struct recipe_misses *misses);
