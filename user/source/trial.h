/* Trying a plan out: a PMU can be listed and not open, or open and deliver nothing of use. */
#pragma once

#include "source/events.h"

/*
 * Opens each event of a hardware plan on one of its CPUs, and waits a few milliseconds for a sample
 * with an address, of accesses that it makes itself. A store event that does not open is dropped,
 * with a note. On failure the note gives the cause.
 */
int plan_try(struct event_plan *plan);
/* Why a PMU's event did not open, as a clause. */
const char *event_failure_cause(int error);
