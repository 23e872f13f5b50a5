#include "process/files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "process/procfs.h"
#include "util/alloc.h"
#include "util/file.h"
#include "util/scope.h"

struct cached_file {
	uint64_t device, inode;

	struct mapped_file *file;
};

static uint64_t content_id(int fd, const char *path)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return XXH3_64bits(path, strlen(path));
	uint64_t facts[] = { status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec,
			     status.st_mtim.tv_nsec };

	return XXH3_64bits(facts, sizeof(facts));
}

/* The first page has the headers and the build id, and a mere `touch` leaves it alone. */
static uint64_t hash_head(int fd)
{
	char head[4096];
	ssize_t bytes = fd < 0 ? 0 : pread(fd, head, sizeof(head), 0);

	return bytes > 0 ? XXH3_64bits(head, bytes) : 0;
}

bool mapped_file_was_rewritten(const struct mapped_file *file)
{
	return file->kind == CODE_FILE && file->head_hash != hash_head(file->fd);
}

void mapped_file_adopt(struct mapped_file *file, int fd)
{
	file->fd = fd;
	file->head_hash = file->kind == CODE_FILE ? hash_head(fd) : 0;
}

struct mapped_file *mapped_file_create(enum code_kind kind, const char *path, int fd, int root_fd)
{
	struct mapped_file *file = mem_alloc(1, sizeof(*file));

	*file = (struct mapped_file){
		.kind = kind,
		.id = content_id(fd, path),
		.path = str_copy(path),
		.root_fd = root_fd,
		.references = 1,
	};
	mapped_file_adopt(file, fd);
	return file;
}

struct mapped_file *mapped_file_hold(struct mapped_file *file)
{
	if (file)
		file->references++;
	return file;
}

void mapped_file_release(struct mapped_file *file)
{
	if (!file || --file->references)
		return;
	fd_drop(&file->fd);
	fd_drop(&file->root_fd);
	free(file->path);
	free(file->build_id);
	free(file);
}

static int open_root(uint32_t pid)
{
	scoped_free char *path = str_format("/proc/%u/root", pid);

	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static bool shares_our_mounts(uint32_t pid, int root_fd)
{
	scoped_free char *path = str_format("/proc/%u/ns/mnt", pid);
	struct stat ours, theirs;

	if (fstat(root_fd, &theirs) || stat("/", &ours) || ours.st_dev != theirs.st_dev ||
	    ours.st_ino != theirs.st_ino)
		return false;
	return !stat(path, &theirs) && !stat("/proc/self/ns/mnt", &ours) &&
	       ours.st_ino == theirs.st_ino;
}

/* Only the inode is compared: btrfs and overlayfs give stat() another device than the mapping has.
 */
static int open_if_inode(int root_fd, const char *path, uint64_t inode)
{
	scoped_fd fd = file_open_regular(root_fd, path);
	struct stat status;

	return fd >= 0 && !fstat(fd, &status) && status.st_ino == inode ? fd_take(&fd) : -1;
}

/* In the order of the capabilities that each way needs. */
static int open_mapped(const struct file_sighting *seen, int root_fd)
{
	scoped_free char *exe = str_format("/proc/%u/exe", seen->pid);
	scoped_free char *link = str_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, seen->pid,
					    seen->start, seen->end);
	int fd = root_fd < 0 ? -1 : open_if_inode(root_fd, seen->path, seen->inode);

	if (fd < 0)
		fd = open_if_inode(-1, exe, seen->inode);
	if (fd < 0)
		fd = open_if_inode(-1, link, seen->inode);
	if (fd < 0)
		fd = open_if_inode(-1, seen->path, seen->inode);
	return fd;
}

/* Some JIT compilers write their code to shared memory, which has a name but is no ELF file. */
static bool holds_generated_code(int fd, const char *path)
{
	char magic[SELFMAG];

	if (fd < 0)
		return strncmp(path, "/memfd:", strlen("/memfd:")) == 0 ||
		       strcmp(path, "/dev/zero") == 0;
	return pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) != 0;
}

static struct mapped_file *open_file(struct file_sighting seen)
{
	seen.pid = proc_live_thread(seen.pid);
	scoped_fd root_fd = open_root(seen.pid);
	int fd = open_mapped(&seen, root_fd);

	if (root_fd >= 0 && shares_our_mounts(seen.pid, root_fd))
		fd_drop(&root_fd);
	return mapped_file_create(holds_generated_code(fd, seen.path) ? CODE_JIT : CODE_FILE,
				  seen.path, fd, fd_take(&root_fd));
}

void file_cache_init(struct file_cache *cache)
{
	cache->files = TABLE(struct cached_file, file);
}

void file_cache_deinit(struct file_cache *cache)
{
	table_each(struct cached_file, cached, &cache->files)
		mapped_file_release(cached->file);
	table_clear(&cache->files);
}

struct mapped_file *file_cache_open(struct file_cache *cache, const struct file_sighting *sighting)
{
	struct cached_file key = { .device = sighting->device, .inode = sighting->inode };
	struct cached_file *cached = table_put(&cache->files, &key, NULL);
	struct mapped_file *file = cached->file;

	/* A file can be rewritten in place between two runs of it. */
	if (!file || file->fd < 0 || file->id != content_id(file->fd, file->path)) {
		mapped_file_release(file);
		cached->file = open_file(*sighting);
	}
	return mapped_file_hold(cached->file);
}

static bool release_if_unused(void *record, void *context __attribute__((unused)))
{
	struct cached_file *cached = record;

	if (cached->file->references > 1)
		return false;
	mapped_file_release(cached->file);
	return true;
}

void file_cache_prune(struct file_cache *cache)
{
	table_remove_if(&cache->files, release_if_unused, NULL);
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

int open_perf_map(uint32_t pid)
{
	scoped_fd root_fd = open_root(proc_live_thread(pid));
	struct proc_status process;
	struct stat status;

	if (root_fd < 0 || proc_read_status(pid, &process))
		return -ESRCH;
	scoped_free char *path = str_format("/tmp/perf-%u.map", process.innermost_pid);
	scoped_fd fd = file_open_regular(root_fd, path);

	if (fd < 0)
		return fd;
	/* Anyone can write to /tmp, and a link could lead to a file that only we may read. */
	if (fstat(fd, &status) || status.st_uid != process.uid)
		return -EPERM;
	return fd_take(&fd);
}
