#include "symbolize/kallsyms_store.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include "debuginfo/kallsyms.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/trouble.h"

enum {
	READ_BYTES = 64 << 10, /* stdio would ask procfs for 1K at a time */
};

/* How long a module or a BPF program that was loaded later goes without names. */
#define LOADED_LIFE_NS (300 * NS_PER_SECOND)

struct kallsyms_store {
	pthread_mutex_t lock;
	int cache_dir_fd;
	int fds[KALLSYMS_PARTS];
	uint64_t read_ns;
	bool failure_told;
};

struct kallsyms_store *kallsyms_store_create(int cache_dir_fd)
{
	struct kallsyms_store *store = mem_alloc(1, sizeof(*store));

	pthread_mutex_init(&store->lock, NULL);
	store->cache_dir_fd = cache_dir_fd;
	store->fds[KALLSYMS_CORE] = store->fds[KALLSYMS_LOADED] = -1;
	return store;
}

static void close_parts(struct kallsyms_store *store)
{
	for (int i = 0; i < KALLSYMS_PARTS; i++)
		fd_drop(&store->fds[i]);
}

void kallsyms_store_destroy(struct kallsyms_store *store)
{
	close_parts(store);
	free(store);
}

/* The 1 is the version of the file's layout. */
static bool cached_name(char *name, size_t name_bytes)
{
	char boot_id[40];

	if (file_read_text(boot_id, sizeof(boot_id), "/proc/sys/kernel/random/boot_id") <= 0)
		return false;
	snprintf(name, name_bytes, "kallsyms-1-%s", boot_id);
	return true;
}

static int open_cached(const struct kallsyms_store *store)
{
	struct kallsyms trial;
	char name[64];

	if (store->cache_dir_fd < 0 || !cached_name(name, sizeof(name)))
		return -1;
	scoped_fd fd = file_open_regular(store->cache_dir_fd, name);

	if (fd < 0)
		return -1;
	kallsyms_map(&trial, dup(fd));
	bool is_whole = trial.table.strings;

	kallsyms_unmap(&trial);
	if (!is_whole)
		unlinkat(store->cache_dir_fd, name, 0);
	return is_whole ? fd_take(&fd) : -1;
}

static int write_parts(struct kallsyms_store *store, int core_fd)
{
	char buffer[READ_BYTES];
	scoped_file *text = core_fd < 0 ? NULL : fopen("/proc/kallsyms", "re");
	int error = text ? setvbuf(text, buffer, _IOFBF, sizeof(buffer)) : -errno;

	close_parts(store);
	store->fds[KALLSYMS_CORE] = core_fd;
	store->fds[KALLSYMS_LOADED] = memfd_create("kallsyms", MFD_CLOEXEC);
	if (!error && store->fds[KALLSYMS_LOADED] < 0)
		error = -errno;
	error = error ?: kallsyms_write(text, store->fds);
	if (error)
		close_parts(store);
	return error;
}

/* The file has no name until it is whole, so nothing is left if we are killed. */
static int write_to_cache(struct kallsyms_store *store)
{
	int fd = openat(store->cache_dir_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	int error = fd < 0 ? -EIO : write_parts(store, fd);
	char name[64], path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (!error && cached_name(name, sizeof(name)))
		linkat(AT_FDCWD, path, store->cache_dir_fd, name, AT_SYMLINK_FOLLOW);
	return error;
}

/* 0, or a transient -errno. */
static int read_kallsyms(struct kallsyms_store *store)
{
	log_debug("reading all of /proc/kallsyms");
	int error = write_to_cache(store);

	if (error == -EIO)
		error = write_parts(store, memfd_create("kallsyms", MFD_CLOEXEC));
	if (error_is_transient(error))
		return error;
	store->read_ns = now_ns();
	if (error && !store->failure_told)
		log_note(
			"kernel code has no names: /proc/kallsyms shows no addresses; that needs CAP_SYSLOG, and kernel.kptr_restrict below 2");
	store->failure_told |= error != 0;
	return 0;
}

int kallsyms_store_open(struct kallsyms_store *store, uint32_t part)
{
	char path[32];

	if (part >= KALLSYMS_PARTS)
		return -ERANGE;
	pthread_mutex_lock(&store->lock);
	bool is_fresh = store->read_ns && now_ns() - store->read_ns < LOADED_LIFE_NS;

	if (part == KALLSYMS_CORE && store->fds[part] < 0)
		store->fds[part] = open_cached(store);
	int fd = !is_fresh && (part == KALLSYMS_LOADED || store->fds[part] < 0)
			 ? read_kallsyms(store)
			 : 0;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", store->fds[part]);
	if (!fd && (fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		fd = -errno;
	pthread_mutex_unlock(&store->lock);
	return fd;
}
