/* Trying a plan out: a PMU can be listed and not open, or open and never deliver a sample. */
#pragma once

#include "source/events.h"

/*
 * Opens each event of a hardware plan on one of its CPUs, and waits a few milliseconds for a sample
 * of accesses that it makes itself. A store event that does not open is dropped, with a note. On
 * failure the note gives the cause; -ENODATA means that no sample came.
 */
int plan_try(struct event_plan *plan);
