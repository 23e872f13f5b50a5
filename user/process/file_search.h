/*
 * Finds the very file that a process mapped. A device and an inode do not settle that: overlayfs
 * and btrfs give one pair to several files, and an inode is reused once its file is gone.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "util/table.h"

enum {
	SIGHTING_ANCESTORS = 4
};

/* Where a file is mapped, as the kernel tells it. */
struct file_sighting {
	uint32_t pid;
	uint32_t ancestors[SIGHTING_ANCESTORS]; /* nearest first, then 0; they may outlive it */
	uint32_t generation;			/* of the inode; 0 if it is not known */
	bool has_exited;			/* for certain */
	uint64_t time_ns;			/* when it was mapped, or later */
	uint64_t start, end;
	uint64_t device, inode;
	const char *path;
};

/* Remembers by which device the kernel's mappings name each file system. table_clear() it. */
struct table mapping_devices_create(void);

/* A descriptor, or -errno. `root_fd` gets the root that has its debug files, or -1 for ours. */
int file_search(const struct file_sighting *seen, struct table *mapping_devices, int *root_fd);

/* The status of the file that a search would try first, for far less. It may be another file. */
bool file_peek(const struct file_sighting *seen, struct stat *status);
/* Of its inode; 0 if the file system does not tell. */
uint32_t file_generation(int fd);
