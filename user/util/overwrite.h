/*
 * What no output may overwrite: this run's inputs, by whatever path they are reached, and the kinds
 * of file that pgbpf reads, since it finds most of those only after its outputs are open.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#define JOURNAL_PREFIX ".pgbpf-journal-" /* of the file that agent/journal.h keeps */

/* A snapshot or a journal may take the place of another of its kind. */
enum output_kind {
	OUTPUT_OTHER,
	OUTPUT_SNAPSHOT,
	OUTPUT_JOURNAL,
};

/* Makes a file an input. Call it before there are threads that write. */
void overwrite_forbid(const struct stat *status);
/*
 * Whether the output called `name` may go to the regular file at `path`. 0, or EXIT_USAGE once
 * logged.
 */
int overwrite_check(const char *name, const char *path, enum output_kind output);

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static inline bool is_file_of(int fd, const struct stat *status)
{
	struct stat opened;

	return !fstat(fd, &opened) && is_same_file(&opened, status);
}
