/* Does numbered jobs on other CPUs, a few ahead of the thread that uses their results in order. */
#pragma once

#include <stddef.h>

struct work_ahead;

/* `job` may run on any thread. */
struct work_ahead *work_ahead_start(size_t count, void (*job)(void *context, size_t index),
				    void *context);
/* Returns when this job is done. Ask for each index in turn, from 0. */
void work_ahead_wait(struct work_ahead *work, size_t index);
/* Lets the started jobs end, and drops the rest. */
void work_ahead_stop(struct work_ahead *work);
