#include "debuginfo/perf_map.h"

#include <stdbool.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "util/alloc.h"
#include "util/bisect.h"
#include "util/scope.h"

enum {
	CHUNK_BYTES = 64 << 10, /* and the longest line */
	MAX_FUNCTION_BYTES = 64 << 20,
	STDIO_BUFFER_BYTES = 4096,
};

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* "START SIZE name", with the numbers in hex. `ending` is put after the name. */
static void apply_line(const char *line, const char *ending, struct jit_name *names, size_t count)
{
	char *after_start, *after_size;

	if (starts_with(line, BYTE_ORDER_MARK))
		line += strlen(BYTE_ORDER_MARK);
	uint64_t start = strtoull(line, &after_start, 16),
		 bytes = strtoull(after_start, &after_size, 16);
	const char *name = after_size + strspn(after_size, BLANKS);
	int length = (int)strlen(name);

	while (length && strchr(BLANKS, name[length - 1]))
		length--;
	if (after_start == line || after_size == after_start || name == after_size || !length ||
	    bytes > MAX_FUNCTION_BYTES)
		return;
	for (size_t i = bisect(at, count, names[at].address < start);
	     i < count && names[i].address - start < bytes; i++) {
		free(names[i].name);
		names[i].name = str_format("%.*s%s", length, name, ending);
		names[i].start = start;
	}
}

static char *line_end(char *line, const char *limit)
{
	while (line < limit && *line != '\n' && *line != '\r')
		line++;
	return line < limit ? line : NULL;
}

/* Whether a JIT may be in the middle of the last line: it is writing, or its buffer ran full. */
static bool may_be_cut(int fd, off_t size)
{
	struct stat status;

	return size % STDIO_BUFFER_BYTES == 0 || fstat(fd, &status) || status.st_size != size;
}

void perf_map_find(int fd, struct jit_name *names, size_t count)
{
	scoped_free char *chunk = mem_alloc(CHUNK_BYTES + 1, 1);
	struct stat status;

	if (fstat(fd, &status))
		return;
	off_t size = status.st_size, at = size > PERF_MAP_MAX_BYTES ? size - PERF_MAP_MAX_BYTES : 0;
	bool is_line_start = at == 0;

	for (ssize_t got;
	     at < size && (got = pread(fd, chunk, MIN(CHUNK_BYTES, size - at), at)) > 0;) {
		char *line = chunk;

		for (char *end; (end = line_end(line, chunk + got)); line = end + 1) {
			*end = '\0';
			if (is_line_start)
				apply_line(line, "", names, count);
			is_line_start = true;
		}
		chunk[got] = '\0';
		/* With a name begun its numbers are whole, so only the name can be short. */
		if (is_line_start && at + got == size) {
			apply_line(line, may_be_cut(fd, size) ? "..." : "", names, count);
			return;
		}
		is_line_start &= line != chunk;
		at += line != chunk ? line - chunk : got;
	}
}
