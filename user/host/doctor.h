/* What works on this machine, found by trying it. */
#pragma once

#include "output/checkup.h"

/* Samples this process for a moment. It changes nothing on the machine. */
void checkup_run(struct checkup *checkup);
void checkup_deinit(struct checkup *checkup);
