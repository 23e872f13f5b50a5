/*
 * Samples whose stacks BPF could not finish. They are walked on over their copies, and the rules
 * and mappings that they need are published. A thread of their own waits for the worker.
 */
#pragma once

#include "collect/recipe_misses.h"
#include "symbolize/unwind_client.h"

struct stack_misses;

/*
 * From now on `client` is the thread's. Samples go on to `recipes` if they lack one, else to the
 * sink. `epoll_fd` becomes readable when a service is needed. 0, or -errno once logged.
 */
int stack_misses_create(struct sink *sink, struct recipe_misses *recipes,
			struct unwind_client *client, int epoll_fd, struct stack_misses **result);
void stack_misses_destroy(struct stack_misses *misses);

/* Copies it. It is passed on once, by a later service, with its stack cut if too many wait. */
void stack_misses_add(struct stack_misses *misses, const struct stack_miss *miss);
/* Call it once the tracker knows what happened before them. With `waits`, none is left. */
void stack_misses_service(struct stack_misses *misses, bool waits);
/* When the oldest that waits was sampled, or UINT64_MAX. NULL is allowed. */
uint64_t stack_misses_oldest_ns(const struct stack_misses *misses);
