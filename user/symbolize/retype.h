/* Types a saved profile later, from executables and debug files that its machine lacked. */
#pragma once

#include "profile/profile.h"

struct retyper;

struct retyper *retyper_create(const char *const *debug_dirs, size_t count);
/* Says so if the directories helped with nothing that lacked types. */
void retyper_finish(struct retyper *retyper);

/* Sites keep their ids. A binary is known by its build id alone, so one without stays as it is. */
void retyper_apply(struct retyper *retyper, struct profile *profile);
