/* Choosing the source of samples. */
#pragma once

#include "source/events.h"

/*
 * Plans the source that was asked for. `auto` is the timer. If the request adds a PMU, one that
 * delivers addresses runs beside it, or else the note says why not. A source that was named and
 * does not work is an error, which is reported with its cause. Call plan_deinit() either way.
 */
int source_choose(const struct source_request *request, struct sampling_plan *plan);
