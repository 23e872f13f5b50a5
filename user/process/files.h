/*
 * The files that hold sampled code, kept open so that they outlive their processes and paths. Once
 * descriptors run short, a file is closed, and found again when it is needed.
 */
#pragma once

#include "process/file_search.h"
#include "util/scope.h"

enum code_kind {
	CODE_FILE,
	CODE_KERNEL,
	CODE_JIT,
	CODE_VDSO,
};

/* A live tracker never changes one that it has given out, so threads may share it. */
struct mapped_file {
	enum code_kind kind;
	uint64_t id;	      /* equal for equal contents */
	uint64_t fingerprint; /* when it was opened */
	char *path;
	char *build_id; /* in hex, that a recording demands of it; or NULL */
	int fd;		/* or -1; for JIT code, the perf map */
	int root_fd;	/* of the process that mapped it, or -1 if that is ours */
	/* Why there is no `fd`: -EMFILE, -EACCES, -ESTALE if it was overwritten, -ENOENT, or 0. */
	int error;
	bool is_closed;		       /* to spare descriptors */
	struct file_sighting sighting; /* with no pid, it is found by its path */
	_Atomic uint32_t references;
};

/* With no descriptor yet. The caller holds the one reference. */
struct mapped_file *mapped_file_create(enum code_kind kind, const char *path);
/* Hands it its descriptor, which may be negative. */
void mapped_file_adopt(struct mapped_file *file, int fd);
struct mapped_file *mapped_file_hold(struct mapped_file *file);
void mapped_file_release(struct mapped_file *file);
/* A reference for reading it now: its `fd` leads to the code that was mapped, or is -1. */
struct mapped_file *mapped_file_open(struct mapped_file *file);

static inline void mapped_file_drop(struct mapped_file **file)
{
	mapped_file_release(*file);
}

#define scoped_mapped_file scoped(mapped_file_drop) struct mapped_file

/*
 * A hash of a file's ends, which hold its headers, build id and section table. It tells builds
 * apart where stat() cannot, as in images with fixed times, and a mere `touch` leaves it alone.
 */
uint64_t file_fingerprint(int fd);

struct file_cache {
	struct table files, mapping_devices;
};

void file_cache_init(struct file_cache *cache);
void file_cache_deinit(struct file_cache *cache);
/* The very file that a process mapped, with a reference for the caller. */
struct mapped_file *file_cache_open(struct file_cache *cache, const struct file_sighting *seen);
/* Closes the files that nothing refers to. */
void file_cache_prune(struct file_cache *cache);

/* A copy of the vDSO, which all 64-bit processes share with us. A descriptor, or -1. */
int open_vdso(void);
