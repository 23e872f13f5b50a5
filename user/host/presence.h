/* Which of a profile's processes still run on this machine. */
#pragma once

#include "profile/profile.h"

/* Sets `runs_now` in those that are seen to. */
void presence_add_to(struct profile *profile);
/* That, and the calibration: all that advice takes from the machine that works it out. */
void this_machine_add_to(struct profile *profile);
