/* Types a saved profile later, from executables and debug files that its machine lacked. */
#pragma once

#include "profile/profile.h"
#include "symbolize/options.h"

struct retyper;

struct retyper *retyper_create(const struct symbolizer_options *options);
/* Says so if it helped with nothing that lacked types. */
void retyper_finish(struct retyper *retyper);

/* Sites keep their ids. A binary is known by its build id alone, so one without stays as it is. */
void retyper_apply(struct retyper *retyper, struct profile *profile);
