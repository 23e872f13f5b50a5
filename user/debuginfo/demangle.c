#include "debuginfo/demangle.h"

#include <libiberty/demangle.h>
#undef ARRAY_SIZE /* we have our own */
#include <string.h>

#include "util/alloc.h"
#include "util/scope.h"

char *demangle(const char *symbol)
{
	if (!symbol)
		return NULL;
	scoped_free char *bare = str_copy(symbol);
	char *version = strstr(bare, "@@") ?: strstr(bare, "@GLIBC");

	if (version)
		*version = '\0';
	if (!starts_with(bare, "_Z") && !starts_with(bare, "_R"))
		return str_copy(bare);
	scoped_free char *plain = cplus_demangle(bare, DMGL_AUTO | DMGL_ANSI);

	/* The demangler drops a suffix with the parameters, but a cold part needs a name of its
	 * own. */
	return str_format("%s%s", plain ?: bare, plain && strstr(bare, ".cold") ? ".cold" : "");
}
