#include "symbolize/cache_dir.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <xxhash.h>

#include "symbolize/cache_entry.h"
#include "util/file.h"
#include "util/scope.h"
#include "util/variable.h"
#include "util/vec.h"

#define SITES_PREFIX "sites-"

enum {
	BLOCK_BYTES = 4096,
	/* Twice what snapshots leave free, so that the cache never takes their room. */
	SPARE_PERCENT = 10,
	MOST_SPARE_MIB = 2048,
};

struct file_name {
	char text[96];
};

struct cache_file {
	struct file_name name;
	time_t used;
	uint64_t bytes;
};

/* Under `sudo -E` these variables name another user's directories, which are not ours to fill. */
static int open_own(int parent_fd, const char *path, bool creates)
{
	struct stat status;

	if (parent_fd == -1 || !path || (parent_fd == AT_FDCWD && path[0] != '/'))
		return -1;
	if (creates)
		mkdirat(parent_fd, path, 0700);
	scoped_fd fd = openat(parent_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 || fstat(fd, &status) || status.st_uid != geteuid() ? -1 : fd_take(&fd);
}

/* Makes its last component only inside a directory of our own. */
static int open_or_make(const char *path)
{
	scoped_free char *parent = str_copy(path);
	char *slash = parent ? strrchr(parent, '/') : NULL;

	if (!slash)
		return -1;
	slash[slash == parent] = '\0';
	scoped_fd parent_fd = open_own(AT_FDCWD, parent, false);

	return open_own(AT_FDCWD, path, parent_fd >= 0);
}

char *cache_dir_named_home(void)
{
	scoped_free char *path = variable_text("XDG_CACHE_HOME");

	return str_copy(path && path[0] == '/' ? path : NULL);
}

char *cache_dir_default_home(void)
{
	scoped_free char *home = variable_text("HOME");

	return geteuid() && home && home[0] == '/' ? str_format("%s/.cache", home)
						   : str_copy(CACHE_DIR_SYSTEM_HOME);
}

static int open_base(void)
{
	scoped_free char *named = cache_dir_named_home(),
			 *of_unit = variable_text("CACHE_DIRECTORY"),
			 *by_default = cache_dir_default_home();
	int fd = open_or_make(named);

	if (fd < 0)
		fd = open_own(AT_FDCWD, of_unit, false);
	if (fd >= 0)
		return fd;
	return geteuid() ? open_or_make(by_default) : open_own(AT_FDCWD, by_default, false);
}

bool cache_dir_is_off(void)
{
	bool is_off;

	return variable_flag("PGBPF_NO_CACHE", &is_off) || is_off;
}

int cache_dir_open(void)
{
	struct stat status;

	if (cache_dir_is_off())
		return -1;
	scoped_fd base = open_base();
	scoped_fd fd = open_own(base, "pgbpf", true);

	return fd < 0 || fstat(fd, &status) || status.st_mode & (S_IWGRP | S_IWOTH) ? -1
										    : fd_take(&fd);
}

uint64_t cache_dir_own_identity(void)
{
	scoped_fd program = open("/proc/self/exe", O_PATH | O_CLOEXEC);

	return file_identity(program);
}

static struct file_name name_of(struct cache_key key)
{
	struct file_name name;

	snprintf(name.text, sizeof(name.text),
		 SITES_PREFIX "%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%" PRIx64,
		 key.client, key.file, key.build_id, key.path, key.blob);
	return name;
}

int cache_dir_open_file(int directory_fd, struct cache_key key)
{
	return directory_fd < 0 ? -1 : file_open_regular(directory_fd, name_of(key).text);
}

int cache_dir_create_file(int directory_fd, size_t bytes)
{
	struct statvfs disk;

	if (fstatvfs(directory_fd, &disk))
		return -1;
	uint64_t spare_bytes = MIN(disk.f_blocks * disk.f_frsize / 100 * SPARE_PERCENT,
				   (uint64_t)MOST_SPARE_MIB << 20);

	/* Some file systems count no blocks. */
	if (disk.f_blocks && disk.f_bavail * disk.f_frsize < spare_bytes + bytes)
		return -1;
	return openat(directory_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
}

void cache_dir_name_file(int directory_fd, struct cache_key key, int fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	unlinkat(directory_fd, name_of(key).text, 0);
	linkat(AT_FDCWD, path, directory_fd, name_of(key).text, AT_SYMLINK_FOLLOW);
}

void *cache_dir_read(int directory_fd, struct cache_key key, size_t *size)
{
	scoped_fd fd = cache_dir_open_file(directory_fd, key);
	struct stat status;
	uint64_t checksum;

	if (fd < 0 || fstat(fd, &status) || status.st_size < (off_t)sizeof(checksum) ||
	    status.st_size > CACHE_FILE_MAX_BYTES)
		return NULL;
	*size = status.st_size - sizeof(checksum);
	struct iovec pieces[] = { { &checksum, sizeof(checksum) }, { mem_alloc(*size, 1), *size } };

	if (readv(fd, pieces, 2) != status.st_size ||
	    checksum != XXH3_64bits_withSeed(pieces[1].iov_base, *size, key.file)) {
		free(pieces[1].iov_base);
		return NULL;
	}
	futimens(fd, NULL);
	return pieces[1].iov_base;
}

void cache_dir_write(int directory_fd, struct cache_key key, const void *bytes, size_t size)
{
	scoped_fd fd = cache_dir_create_file(directory_fd, size);
	uint64_t checksum = XXH3_64bits_withSeed(bytes, size, key.file);
	struct iovec pieces[] = { { &checksum, sizeof(checksum) }, { (void *)bytes, size } };

	if (fd >= 0 && size + sizeof(checksum) <= CACHE_FILE_MAX_BYTES &&
	    writev(fd, pieces, 2) == (ssize_t)(size + sizeof(checksum)))
		cache_dir_name_file(directory_fd, key, fd);
	else
		unlinkat(directory_fd, name_of(key).text, 0);
}

static bool is_ours(const char *name)
{
	return strlen(name) < sizeof(struct file_name) && strstr(name, SITES_PREFIX) == name;
}

static int compare_newest_first(const void *left, const void *right)
{
	const struct cache_file *a = left, *b = right;

	return compare_numbers(b->used, a->used);
}

void cache_dir_prune(int directory_fd, uint64_t max_bytes)
{
	scoped_dir *entries = fdopendir(openat(directory_fd, ".", O_RDONLY | O_CLOEXEC));
	VEC(struct cache_file) files = { 0 };
	uint64_t total = 0;
	struct stat status;

	for (struct dirent *entry; entries && (entry = readdir(entries));) {
		if (!is_ours(entry->d_name) ||
		    fstatat(directory_fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
			continue;
		struct cache_file file = { .used = status.st_mtime,
					   .bytes = status.st_size + BLOCK_BYTES };

		memcpy(file.name.text, entry->d_name, strlen(entry->d_name));
		vec_push(&files, file);
	}
	vec_sort(&files, compare_newest_first);
	vec_each(file, &files) {
		total += file->bytes;
		if (total > max_bytes)
			unlinkat(directory_fd, file->name.text, 0);
	}
	vec_free(&files);
}
