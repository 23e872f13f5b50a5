/* Inside the sharing analysis: the language of the code that uses a line. */
#pragma once

#include "analysis/sharing.h"

/* Each may call into those before it, so the last one that is seen is the program's. */
enum source_language {
	IN_UNKNOWN,
	IN_C,
	IN_CXX,
	IN_FORTRAN,
	IN_RUST,
	IN_GO,
	IN_JAVA,
	LANGUAGE_COUNT,
};

enum source_language sharing_language(const struct profile *profile,
				      const struct sharing_line *line);
