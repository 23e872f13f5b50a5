/* Serves the jobs that make the timer's recipes. */
#pragma once

#include "worker/parent.h"

void serve_recipes(struct parent *parent, const struct job *job, size_t count, int fd);
void serve_misses(const struct parent *parent, const struct miss_query *queries, size_t count);
void serve_unwind_rules(struct parent *parent, const struct job *job, size_t count, int fd);
