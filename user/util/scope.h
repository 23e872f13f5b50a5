/* Resources that are released when their variable leaves scope. */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define scoped(release) __attribute__((cleanup(release), unused))
#define scoped_fd scoped(fd_drop) int
#define scoped_file scoped(file_drop) FILE
#define scoped_dir scoped(dir_drop) DIR
#define scoped_free scoped(memory_drop)

static inline void fd_drop(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* Moves a descriptor out of its scope. */
static inline int fd_take(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void file_drop(FILE **file)
{
	if (*file)
		fclose(*file);
}

static inline void dir_drop(DIR **dir)
{
	if (*dir)
		closedir(*dir);
}

static inline void memory_drop(void *pointer)
{
	free(*(void **)pointer);
}
