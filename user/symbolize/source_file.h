/*
 * Finds and reads the source files that debug info names. Whoever made that chose the paths, so a
 * file is opened with no more rights than theirs.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "util/vec.h"

/* Of a binary and its debug files. It starts as zeros. */
struct provenance {
	uid_t author; /* the one user other than root who owns any of them; 0 if there is none */
	char folder[PATH_MAX]; /* the innermost that holds them all, with a slash at its end */
};

struct source_search {
	const struct provenance *provenance;
	const char *build_directory; /* may be NULL */
	const char *const *folders;  /* that the user named for moved sources */
	size_t folder_count;
};

struct source_file {
	char *path; /* where it was found, or else where it should be */
	uint64_t modified_unix_ns;
	char *bytes;
	VEC(const char *) lines; /* in `bytes`, with no line ends */
};

void provenance_add(struct provenance *provenance, int fd, bool is_download);
/*
 * 0, or why the best place gave nothing: -ENOENT, -EACCES, -EFBIG, or -EINVAL for what is not a
 * regular file. Clear `file` in every case.
 */
int source_file_read(const struct source_search *search, const char *name,
		     struct source_file *file);
void source_file_clear(struct source_file *file);
