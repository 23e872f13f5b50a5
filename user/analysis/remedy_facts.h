/* What a profile tells of some memory and its process, by which remedies are chosen. */
#pragma once

#include "analysis/advice.h"
#include "analysis/remedy.h"

/* Of the program, its allocator and the machine's modes. */
fact_set remedy_facts_of_process(const struct profile *profile, const struct process_heat *process);
/* Those, and the facts of the advised memory. */
fact_set remedy_facts_of_advice(const struct profile *profile, const struct advice *advice);
