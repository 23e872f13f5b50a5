#include "process/runtime.h"

#include <string.h>

#include "util/alloc.h"

static const struct {
	const char *library;
	enum runtime runtime;
} marks[] = {
	{ "/libc.so.6", RUNTIME_GLIBC },      { "/libc-2.", RUNTIME_GLIBC },
	{ "/libjemalloc", RUNTIME_JEMALLOC }, { "/libtcmalloc", RUNTIME_TCMALLOC },
	{ "/libmimalloc", RUNTIME_MIMALLOC }, { "/libjvm.so", RUNTIME_JVM },
};

enum runtime runtime_after_mapping(enum runtime so_far, const char *path)
{
	const char *name = path ? strrchr(path, '/') : NULL;

	for (size_t i = 0; name && i < ARRAY_SIZE(marks); i++)
		if (marks[i].runtime > so_far && starts_with(name, marks[i].library))
			return marks[i].runtime;
	return so_far;
}
