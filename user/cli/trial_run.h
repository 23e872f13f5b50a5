/* promote --trial on the live machine: sample, collapse half, sample again, split. */
#pragma once

#include "analysis/trial.h"

/*
 * Whatever ends it early, Ctrl-C included, it splits what it has collapsed. Signals that would end
 * the program stay blocked afterwards. 0, or -errno once logged.
 */
int trial_run(struct trial *trial, struct promotion *promotion, const struct advice_report *report);
