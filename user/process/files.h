/*
 * The files that hold sampled code, kept open so that they outlive their processes and paths. Once
 * descriptors run short, a file is closed, and found again when it is needed.
 */
#pragma once

#include "process/file_search.h"
#include "process/perf_map_source.h"
#include "util/scope.h"
#include "vocabulary.h"

/*
 * Something that holds code. A live tracker never changes one that it has given out, so threads may
 * share it. For a single call to the symbolizer, one on the stack will do.
 */
struct code_file {
	enum image_kind kind;
	/*
	 * Within a run, equal for one file in all processes until its inode changes, and never for
	 * other contents. A file that could not be opened has the id of its path.
	 */
	uint64_t id;
	uint64_t fingerprint; /* when it was opened */
	const char *path;     /* as the process sees it */
	/* Hex, or NULL. If `fd` has another id or is -1, a file with this one is sought. */
	const char *build_id;
	int fd;		    /* or -1; for JIT code, the perf map */
	int root_fd;	    /* of the process that mapped it, for its debug files; -1 for ours */
	uint64_t elf_start; /* in `fd`, as of a library in an archive. Offsets count from there */
	struct perf_map_source *perf_maps; /* where JIT code's may yet be written; or NULL */
	/* Why there is no `fd`: -EMFILE, -EACCES, -ESTALE if it was overwritten, -ENOENT, or 0. */
	int error;
	bool is_closed;		       /* to spare descriptors */
	struct file_sighting sighting; /* with no pid, it is found by its path */
	_Atomic uint32_t references;
};

/* With no descriptor yet. The caller holds the one reference. */
struct code_file *code_file_create(enum image_kind kind, const char *path);
/* Hands it its descriptor, which may be negative. */
void code_file_adopt(struct code_file *file, int fd);
struct code_file *code_file_hold(struct code_file *file);
void code_file_release(struct code_file *file);
/* A reference for reading it now: its `fd` leads to the code that was mapped, or is -1. */
struct code_file *code_file_open(struct code_file *file);

/* Another id for each `purpose`, which does not give that away. */
uint64_t code_file_alias(const struct code_file *file, uint64_t purpose);

static inline void code_file_drop(struct code_file **file)
{
	code_file_release(*file);
}

#define scoped_code_file scoped(code_file_drop) struct code_file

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
struct code_file *file_cache_open(struct file_cache *cache, const struct file_sighting *seen);
/* The ELF file that starts at `start` in `outer`, with a reference for the caller; or NULL. */
struct code_file *file_cache_open_inside(struct file_cache *cache, struct code_file *outer,
					 uint64_t start);
/* Closes the files that nothing refers to. */
void file_cache_prune(struct file_cache *cache);

/* A copy of the vDSO, which all 64-bit processes share with us. A descriptor, or -1. */
int open_vdso(void);
