/* The files that hold sampled code, kept open so that they outlive their processes and paths. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/table.h"

enum code_kind {
	CODE_FILE,
	CODE_KERNEL,
	CODE_JIT,
	CODE_VDSO,
};

struct mapped_file {
	enum code_kind kind;
	uint64_t id;	    /* equal for equal contents */
	uint64_t head_hash; /* of its start, when it was opened */
	char *path;
	char *build_id; /* in hex, that a recording demands of it; or NULL */
	int fd;		/* -1 if it could not be opened; for JIT code, the perf map */
	int root_fd;	/* of the process that mapped it, or -1 if that is ours */
	uint32_t references;
};

/* Takes the descriptors. The caller holds the one reference. */
struct mapped_file *mapped_file_create(enum code_kind kind, const char *path, int fd, int root_fd);
/* Gives a descriptor to a file that was created with none. */
void mapped_file_adopt(struct mapped_file *file, int fd);
struct mapped_file *mapped_file_hold(struct mapped_file *file);
void mapped_file_release(struct mapped_file *file);
/* Whether `fd` now leads to other code, as after a `cp` over the file. */
bool mapped_file_was_rewritten(const struct mapped_file *file);

/* Where a file is mapped, as the kernel tells it. */
struct file_sighting {
	uint32_t pid;
	uint64_t start, end;
	uint64_t device, inode;
	const char *path;
};

struct file_cache {
	struct table files;
};

void file_cache_init(struct file_cache *cache);
void file_cache_deinit(struct file_cache *cache);
/* The very file that a live process mapped, with a reference for the caller. */
struct mapped_file *file_cache_open(struct file_cache *cache, const struct file_sighting *sighting);
/* Closes the files that nothing refers to. */
void file_cache_prune(struct file_cache *cache);

/* A copy of the vDSO, which all 64-bit processes share with us. A descriptor, or -1. */
int open_vdso(void);
/* A live process's /tmp/perf-PID.map, if it is the process's own. A descriptor, or -errno. */
int open_perf_map(uint32_t pid);
