/*
 * A thread that runs one function each time it is started. While it is busy, what that function
 * touches is the thread's alone. One other thread makes all of these calls.
 */
#pragma once

#include <stdbool.h>

struct background;

/* 0, or -errno once logged. The thread has the capabilities that the caller has now. */
int background_create(void (*run)(void *context), void *context, struct background **result);
/* Waits for it, if it is busy. NULL is allowed. */
void background_destroy(struct background *background);

/* It must not be busy. */
void background_start(struct background *background);
/* From a start until the finish that returns true. */
bool background_is_busy(const struct background *background);
/* Readable once the function has returned. */
int background_fd(const struct background *background);
/* Whether a run has ended since the last call. With `waits`, it waits for one that is under way. */
bool background_finish(struct background *background, bool waits);
