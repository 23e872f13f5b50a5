/* Finds where the links of a trial's pointer chases are stored. It keeps nothing else that it
 * reads. */
#pragma once

#include "analysis/trial.h"

/* Fills in the holders, as far as memory can be read. False if `stop_fd` became readable. */
bool link_search(struct trial *trial, int stop_fd);
