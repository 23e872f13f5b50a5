/* Choosing the source of samples. */
#pragma once

#include "source/events.h"

/*
 * Plans the source that was asked for. `auto` takes a memory PMU that delivers samples, or else the
 * timer, with the reason in the plan's note. A source that was named and does not work is an error,
 * which is reported with its cause. The caller frees the plan's events.
 */
int source_choose(const struct source_request *request, struct event_plan *plan);
