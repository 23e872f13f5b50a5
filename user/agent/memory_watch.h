/*
 * How much memory each service holds. A profile has only the busiest processes, and each of those
 * counts what it shares. So this follows whole families, from their first measurement to their end.
 */
#pragma once

#include "output/prometheus_services.h"

struct memory_watch;

struct memory_watch *memory_watch_create(void);
void memory_watch_destroy(struct memory_watch *watch);

/* `heat` is of the interval that has just ended. The list lasts until the next call. */
const service_memory_list *memory_watch_update(struct memory_watch *watch, const struct heat *heat);
