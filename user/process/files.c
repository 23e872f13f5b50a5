#include "process/files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <xxhash.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/scope.h"

enum {
	FINGERPRINT_BYTES = 4096,
	RANDOM_BYTES = 16, /* at AT_RANDOM */
};

struct cached_file {
	uint64_t device, inode;
	uint64_t distinction; /* among the files that have both */

	uint64_t status_hash;
	uint64_t checked_ns; /* it still had that status then */
	uint32_t generation; /* 0 if unknown */
	struct code_file *file;
};

/* A file's owner chooses most of what is hashed, and must not arrive at another file's hash. */
static uint64_t secret_hash(const void *facts, size_t bytes)
{
	return XXH3_64bits_withSeed(facts, bytes,
				    XXH3_64bits((const void *)getauxval(AT_RANDOM), RANDOM_BYTES));
}

/* Only the time of change cannot be set back. */
static uint64_t hash_of_status(const struct stat *status)
{
	uint64_t facts[] = { status->st_dev,	      status->st_ino,
			     status->st_size,	      status->st_mtim.tv_sec,
			     status->st_mtim.tv_nsec, status->st_ctim.tv_sec,
			     status->st_ctim.tv_nsec };

	return secret_hash(facts, sizeof(facts));
}

static uint64_t hash_status(int fd)
{
	struct stat status;

	return fstat(fd, &status) ? 0 : hash_of_status(&status);
}

uint64_t file_fingerprint(int fd)
{
	char ends[2][FINGERPRINT_BYTES] = { 0 };
	struct stat status;

	if (fstat(fd, &status) || pread(fd, ends[0], FINGERPRINT_BYTES, 0) < 0 ||
	    pread(fd, ends[1], FINGERPRINT_BYTES, MAX(status.st_size - FINGERPRINT_BYTES, 0)) < 0)
		return 0;
	return XXH3_64bits(ends, sizeof(ends));
}

void code_file_adopt(struct code_file *file, int fd)
{
	file->fd = MAX(fd, -1);
	file->fingerprint = file->kind == IMAGE_FILE ? file_fingerprint(fd) : 0;
	file->is_closed = file->kind != IMAGE_VDSO &&
			  (descriptor_is_scarce(fd) || descriptor_is_scarce(file->root_fd));
	if (file->is_closed) {
		fd_drop(&file->fd);
		fd_drop(&file->root_fd);
	}
}

struct code_file *code_file_create(enum image_kind kind, const char *path)
{
	struct code_file *file =
		mem_new(struct code_file, .kind = kind, .id = str_hash(path, 0),
			.path = str_copy(path), .fd = -1, .root_fd = -1, .references = 1);

	file->sighting.path = file->path;
	return file;
}

uint64_t code_file_alias(const struct code_file *file, uint64_t purpose)
{
	uint64_t facts[] = { file->id, purpose };

	return secret_hash(facts, sizeof(facts));
}

struct code_file *code_file_hold(struct code_file *file)
{
	if (file)
		file->references++;
	return file;
}

void code_file_release(struct code_file *file)
{
	if (!file || --file->references)
		return;
	fd_drop(&file->fd);
	fd_drop(&file->root_fd);
	perf_map_source_destroy(file->perf_maps);
	free((char *)file->path);
	free((char *)file->build_id);
	free(file);
}

static int open_again(const struct code_file *file, int *root_fd)
{
	scoped(table_clear) struct table mapping_devices = mapping_devices_create();

	return file->sighting.pid ? file_search(&file->sighting, &mapping_devices, root_fd)
				  : file_open_regular(-1, file->path);
}

/* Its process may have written one since we last looked, as at its exit. */
static struct code_file *open_late_perf_map(struct code_file *file)
{
	struct code_file *opened = code_file_create(IMAGE_JIT, file->path);
	int fd = file->is_closed ? perf_map_open_own(file->sighting.pid) : file->error;

	if (fd < 0 && fd != -EPERM && file->perf_maps)
		fd = perf_map_source_open(file->perf_maps);
	opened->id = file->id;
	opened->sighting.pid = file->sighting.pid;
	opened->fd = MAX(fd, -1);
	opened->error = fd == -EPERM ? fd : 0;
	return opened;
}

struct code_file *code_file_open(struct code_file *file)
{
	if (file->kind == IMAGE_JIT)
		return file->sighting.pid && file->fd < 0 ? open_late_perf_map(file)
							  : code_file_hold(file);
	if (!file->is_closed && (file->kind != IMAGE_FILE || file->fd < 0 ||
				 file->fingerprint == file_fingerprint(file->fd)))
		return code_file_hold(file);
	struct code_file *opened = code_file_create(file->kind, file->path);
	scoped_fd fd = file->is_closed ? open_again(file, &opened->root_fd) : -1;

	opened->id = file->id;
	opened->elf_start = file->elf_start;
	opened->build_id = str_copy(file->build_id);
	if (fd >= 0 && (file->kind != IMAGE_FILE || file->fingerprint == file_fingerprint(fd)))
		opened->fd = fd_take(&fd);
	else
		opened->error = file->is_closed ? -EMFILE : -ESTALE;
	return opened;
}

static bool has_elf_magic(int fd, uint64_t offset)
{
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, (off_t)offset) == SELFMAG &&
	       memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* Some JIT compilers write their code to shared memory, which has a name but is no ELF file. */
static bool holds_generated_code(int fd, const char *path)
{
	if (fd < 0)
		return starts_with(path, "/memfd:") || strcmp(path, "/dev/zero") == 0;
	/* A read that fails, as on a dead mount, shows nothing. */
	return !has_elf_magic(fd, 0) && pread(fd, &(char){ 0 }, 1, 0) == 1;
}

/* Takes the descriptors. `fd` may be -errno. */
static struct code_file *sighted_file(const struct file_sighting *seen, int fd, int root_fd)
{
	struct code_file *file = code_file_create(
		holds_generated_code(fd, seen->path) ? IMAGE_JIT : IMAGE_FILE, seen->path);
	uint64_t facts[3] = { hash_status(fd), file_generation(fd) };

	file->sighting = *seen;
	file->sighting.path = file->path;
	file->root_fd = root_fd;
	file->error = MIN(fd, 0);
	code_file_adopt(file, fd);
	facts[2] = file->fingerprint;
	if (fd >= 0)
		file->id = secret_hash(facts, sizeof(facts));
	return file;
}

void file_cache_init(struct file_cache *cache)
{
	cache->files = TABLE(struct cached_file, status_hash);
	cache->mapping_devices = mapping_devices_create();
}

void file_cache_deinit(struct file_cache *cache)
{
	table_each(struct cached_file, cached, &cache->files)
		code_file_release(cached->file);
	table_clear(&cache->files);
	table_clear(&cache->mapping_devices);
}

/* An open one. The mapping may be of an earlier file that had its inode. */
static struct cached_file *find_open(const struct file_cache *cache, const struct cached_file *key,
				     const struct file_sighting *seen)
{
	struct cached_file *cached = table_find(&cache->files, key);

	if (!cached || cached->file->fd < 0)
		return NULL;
	return !cached->generation || !seen->generation || cached->generation == seen->generation
		       ? cached
		       : NULL;
}

/* Takes the descriptors. */
static struct code_file *add_file(struct file_cache *cache, const struct cached_file *key,
				  const struct file_sighting *seen, int fd, int root_fd)
{
	struct cached_file *cached = table_put(&cache->files, key, NULL);

	code_file_release(cached->file);
	cached->checked_ns = now_ns();
	cached->status_hash = hash_status(fd);
	cached->generation = file_generation(fd);
	cached->file = sighted_file(seen, fd, root_fd);
	return code_file_hold(cached->file);
}

/* A file can be rewritten in place between two runs of it. */
static bool is_unchanged(struct cached_file *cached, const struct file_sighting *seen)
{
	if (cached->checked_ns > seen->time_ns)
		return true;
	uint64_t now = now_ns();

	if (cached->status_hash != hash_status(cached->file->fd))
		return false;
	cached->checked_ns = now;
	return true;
}

/* On a block device an inode is one file, for as long as we hold it open. */
static struct code_file *open_unique(struct file_cache *cache, const struct file_sighting *seen)
{
	struct cached_file key = { .device = seen->device, .inode = seen->inode };
	struct cached_file *cached = find_open(cache, &key, seen);
	int root_fd = -1;

	if (cached && is_unchanged(cached, seen))
		return code_file_hold(cached->file);
	int fd = file_search(seen, &cache->mapping_devices, &root_fd);

	if (fd < 0 && cached) {
		fd = fcntl(cached->file->fd, F_DUPFD_CLOEXEC, 0);
		root_fd = fcntl(cached->file->root_fd, F_DUPFD_CLOEXEC, 0);
	}
	return add_file(cache, &key, seen, fd, root_fd);
}

static struct cached_file key_with_status(const struct file_sighting *seen, uint64_t status_hash)
{
	return (struct cached_file){ seen->device, seen->inode,
				     .distinction = str_hash(seen->path, status_hash) };
}

static struct code_file *open_ambiguous(struct file_cache *cache, const struct file_sighting *seen)
{
	struct stat status;
	bool has_status = file_peek(seen, &status);
	struct cached_file key = key_with_status(seen, has_status ? hash_of_status(&status) : 0);
	const struct cached_file *cached = has_status ? find_open(cache, &key, seen) : NULL;

	if (cached)
		return code_file_hold(cached->file);
	scoped_fd root_fd = -1;
	scoped_fd fd = file_search(seen, &cache->mapping_devices, &root_fd);

	key = key_with_status(seen, hash_status(fd));
	cached = find_open(cache, &key, seen);
	return cached ? code_file_hold(cached->file)
		      : add_file(cache, &key, seen, fd_take(&fd), fd_take(&root_fd));
}

struct code_file *file_cache_open(struct file_cache *cache, const struct file_sighting *seen)
{
	return major(seen->device) ? open_unique(cache, seen) : open_ambiguous(cache, seen);
}

struct code_file *file_cache_open_inside(struct file_cache *cache, struct code_file *outer,
					 uint64_t start)
{
	struct cached_file key = { outer->sighting.device, outer->sighting.inode,
				   .distinction = secret_hash((uint64_t[]){ outer->id, start },
							      2 * sizeof(uint64_t)) };
	struct cached_file *cached = table_find(&cache->files, &key);

	if (cached)
		return code_file_hold(cached->file);
	if (!has_elf_magic(outer->fd, start))
		return NULL;
	struct code_file *file = code_file_create(IMAGE_FILE, outer->path);

	file->id = key.distinction;
	file->elf_start = start;
	file->sighting = outer->sighting;
	file->sighting.path = file->path;
	file->root_fd = fcntl(outer->root_fd, F_DUPFD_CLOEXEC, 0);
	code_file_adopt(file, fcntl(outer->fd, F_DUPFD_CLOEXEC, 0));
	key.file = file;
	table_intern(&cache->files, &key);
	return code_file_hold(file);
}

static bool release_if_unused(void *record, void *context __attribute__((unused)))
{
	struct cached_file *cached = record;

	if (cached->file->references > 1)
		return false;
	code_file_release(cached->file);
	return true;
}

void file_cache_prune(struct file_cache *cache)
{
	table_remove_if(&cache->files, release_if_unused, NULL);
	table_clear(&cache->mapping_devices); /* an unmount frees a device's number */
}

int open_vdso(void)
{
	const Elf64_Ehdr *elf = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	scoped_fd fd = elf ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (fd < 0)
		return -1;
	ssize_t bytes = (ssize_t)elf->e_shoff + (ssize_t)elf->e_shnum * elf->e_shentsize;

	return write(fd, elf, bytes) == bytes ? fd_take(&fd) : -1;
}
