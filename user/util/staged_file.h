/*
 * Writes a file whole or not at all. Open it before the work, so that a bad path fails at once; the
 * name appears only on commit. It never overwrites an input (util/overwrite.h). The file has mode
 * 0600, and belongs to the user who called sudo unless it replaces someone else's. "-",
 * /dev/stdout, devices and our own pipes are written in place. Failures are logged, with their
 * cure.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "util/overwrite.h"

/* A zeroed one is closed. */
struct staged_file {
	FILE *stream;	 /* write here; errors are noticed on commit */
	mode_t mode;	 /* may be changed before the commit */
	bool stays_ours; /* likewise: it is not for the user who called sudo */
	bool is_new;	 /* likewise: the commit fails if the name is taken by then */
	enum output_kind kind;
	char *path;
	char *name, *temporary_name; /* in the directory; no name when written in place */
	int directory_fd;
};

#define scoped_staged_file __attribute__((cleanup(staged_file_discard))) struct staged_file

/* 0, -errno, or EXIT_USAGE if it would overwrite an input. A NULL path is standard output. */
int staged_file_open(struct staged_file *file, const char *path);
/* The same for a file that may replace one of its kind. */
int staged_file_open_as(struct staged_file *file, const char *path, enum output_kind kind);
/* Syncs the file and gives it its name. Closes it, whatever the result. Returns as above. */
int staged_file_commit(struct staged_file *file);
/* Closes it and leaves nothing behind. Does nothing to a closed one. */
void staged_file_discard(struct staged_file *file);

/* Whether two open ones would end up in one file or pipe. */
bool staged_files_collide(const struct staged_file *a, const struct staged_file *b);
/*
 * A file with no name, for what is not ready to be written: beside an open one, or in TMPDIR if
 * that is written in place. NULL once logged.
 */
FILE *staged_file_scratch(const struct staged_file *file);

/* As "-" and /dev/stdout do. False for NULL. */
bool names_standard_output(const char *path);
/* Removes the temporary files that killed writers left in `directory`. */
void staged_file_sweep(const char *directory);
/* The user who called sudo, if we are root and there is one. */
bool sudo_caller(uid_t *uid, gid_t *gid);
