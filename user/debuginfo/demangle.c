#include "debuginfo/demangle.h"

#include <libiberty/demangle.h>
#undef ARRAY_SIZE /* we have our own */
#include <setjmp.h>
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

struct type_text {
	char bytes[4096];
	size_t count;
	jmp_buf when_full;
};

/* Back-references let a short name double at each step, and the demangler cannot be told to stop.
 */
static void append_or_leave(const char *bytes, size_t count, void *context)
{
	struct type_text *text = context;

	if (count >= sizeof(text->bytes) - text->count)
		longjmp(text->when_full, 1);
	memcpy(text->bytes + text->count, bytes, count);
	text->count += count;
}

char *demangle_type(const char *mangled)
{
	struct type_text text = { 0 };

	if (setjmp(text.when_full))
		return NULL;
	/* This form allocates nothing. Without DMGL_PARAMS it would ignore what follows the type.
	 */
	if (!cplus_demangle_v3_callback(mangled, DMGL_TYPES | DMGL_PARAMS, append_or_leave, &text))
		return NULL;
	return str_copy(text.bytes);
}
