#include "debuginfo/perf_map.h"

#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "util/alloc.h"
#include "util/bisect.h"
#include "util/scope.h"

enum {
	CHUNK_BYTES = 64 << 10, /* and the longest line */
	MAX_FUNCTION_BYTES = 64 << 20,
};

static size_t first_from(const struct jit_name *names, size_t count, uint64_t address)
{
	return bisect(at, count, names[at].address < address);
}

/* "START SIZE name", with the numbers in hex. */
static void apply_line(const char *line, struct jit_name *names, size_t count)
{
	char *after_start, *name;
	uint64_t start = strtoull(line, &after_start, 16), bytes = strtoull(after_start, &name, 16);

	if (after_start == line || name == after_start || name[0] != ' ' || !name[1] ||
	    bytes > MAX_FUNCTION_BYTES)
		return;
	for (size_t i = first_from(names, count, start);
	     i < count && names[i].address - start < bytes; i++) {
		free(names[i].name);
		names[i].name = str_copy(name + 1);
		names[i].start = start;
	}
}

void perf_map_find(int fd, struct jit_name *names, size_t count)
{
	scoped_free char *chunk = mem_alloc(CHUNK_BYTES, 1);
	struct stat status;

	if (fstat(fd, &status))
		return;
	off_t at = status.st_size > PERF_MAP_MAX_BYTES ? status.st_size - PERF_MAP_MAX_BYTES : 0;
	bool is_line_start = at == 0;

	for (ssize_t got; at < status.st_size && (got = pread(fd, chunk, CHUNK_BYTES, at)) > 0;) {
		char *line = chunk;

		for (char *end; (end = memchr(line, '\n', chunk + got - line)); line = end + 1) {
			*end = '\0';
			if (is_line_start)
				apply_line(line, names, count);
			is_line_start = true;
		}
		is_line_start &= line != chunk;
		at += line != chunk ? line - chunk : got;
	}
}
