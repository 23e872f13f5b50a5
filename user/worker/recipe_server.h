/* Serves the jobs that make the timer's recipes. */
#pragma once

#include "worker/parent.h"

void serve_recipes(struct parent *parent, const struct job *job, int fd);
void serve_windows(const struct parent *parent, const struct window_query *queries, size_t count);
