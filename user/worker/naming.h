/* Serves the jobs that describe code locations. */
#pragma once

#include "worker/parent.h"

void serve_naming(struct parent *parent, const struct job *job, size_t count, int fd);
