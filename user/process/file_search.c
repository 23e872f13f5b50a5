#include "process/file_search.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "process/procfs.h"
#include "util/alloc.h"
#include "util/file.h"
#include "util/overwrite.h"
#include "util/scope.h"

struct mapping_device {
	uint64_t stat_device;

	uint64_t device;
};

struct search {
	const struct file_sighting *seen;
	struct table *mapping_devices;
	int error; /* the most telling so far */
};

struct table mapping_devices_create(void)
{
	return TABLE(struct mapping_device, device);
}

static void take_device(void *context, const struct proc_mapping *mapping)
{
	struct area *wanted = context;

	if (mapping->area.start == wanted->start)
		wanted->device = mapping->area.device;
}

/* btrfs and overlayfs give stat() another device than a mapping has. One of our own shows which. */
static uint64_t device_when_mapped(struct table *devices, int fd, uint64_t stat_device)
{
	const struct mapping_device *known = table_find(devices, &stat_device);

	if (known)
		return known->device;
	void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	struct area area = { .start = (uintptr_t)page };

	if (page == MAP_FAILED)
		return 0;
	proc_each_mapping(getpid(), false, take_device, &area);
	munmap(page, 1);
	table_intern(devices, &(struct mapping_device){ stat_device, area.device });
	return area.device;
}

static int open_if_mapped(struct search *search, int root_fd, const char *path)
{
	scoped_fd fd = file_open_regular(root_fd, path);
	const struct file_sighting *seen = search->seen;
	struct stat status;

	if (fd == -EACCES || fd == -EMFILE || fd == -ENFILE)
		search->error = fd;
	if (fd < 0 || fstat(fd, &status) || status.st_ino != seen->inode)
		return -1;
	if (status.st_dev != seen->device &&
	    device_when_mapped(search->mapping_devices, fd, status.st_dev) != seen->device)
		return -1;
	return fd_take(&fd);
}

uint32_t file_generation(int fd)
{
	long generation = 0;

	return fd < 0 || ioctl(fd, FS_IOC_GETVERSION, &generation) ? 0 : generation;
}

/* Its process no longer holds the inode, which a newer file of the same name may have by now. */
static int open_if_not_reused(struct search *search, int root_fd)
{
	scoped_fd fd = open_if_mapped(search, root_fd, search->seen->path);
	uint32_t generation = search->seen->generation ? file_generation(fd) : 0;

	return generation && generation != search->seen->generation ? -1 : fd_take(&fd);
}

static bool shares_our_mounts(uint32_t pid, int root_fd)
{
	scoped_free char *path = str_format("/proc/%u/ns/mnt", pid);
	struct stat ours, theirs;

	if (fstat(root_fd, &theirs) || stat("/", &ours) || !is_same_file(&ours, &theirs))
		return false;
	return !stat(path, &theirs) && !stat("/proc/self/ns/mnt", &ours) &&
	       ours.st_ino == theirs.st_ino;
}

/* A library may have the program's device and inode. */
static int open_if_program(struct search *search, uint32_t pid)
{
	scoped_free char *link = str_format("/proc/%u/exe", pid);
	char program[PATH_MAX] = "";

	if (readlink(link, program, sizeof(program) - 1) < 0 ||
	    strcmp(basename(area_name_of(program)), basename(search->seen->path)) != 0)
		return -1;
	return open_if_mapped(search, -1, link);
}

static char *mapping_link(uint32_t pid, const struct file_sighting *seen)
{
	return str_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, seen->start, seen->end);
}

bool file_peek(const struct file_sighting *seen, struct stat *status)
{
	if (!seen->has_exited) {
		scoped_free char *link = mapping_link(seen->pid, seen);

		return !stat(link, status);
	}
	scoped_fd root = seen->ancestors[0] ? proc_open_root(seen->ancestors[0]) : -1;
	scoped_fd handle = root < 0 ? -1 : file_open_handle(root, seen->path);

	return handle >= 0 && !fstat(handle, status);
}

/* The surest way comes first, and needs the most capabilities. */
static int open_through_process(struct search *search, uint32_t pid, int root_fd)
{
	scoped_free char *link = mapping_link(pid, search->seen);
	int fd = open_if_mapped(search, -1, link);

	if (fd < 0)
		fd = open_if_program(search, pid);
	return fd < 0 && root_fd >= 0 ? open_if_not_reused(search, root_fd) : fd;
}

int file_search(const struct file_sighting *seen, struct table *mapping_devices, int *root_fd)
{
	struct search search = { seen, mapping_devices, -ENOENT };
	uint32_t pid = seen->has_exited ? 0 : proc_live_thread(seen->pid);
	scoped_fd root = pid ? proc_open_root(pid) : -1;
	int fd = pid ? open_through_process(&search, pid, root) : -1;

	/* It is gone, and most likely had the root of the process that started it. */
	for (int i = 0; fd < 0 && root < 0 && i < SIGHTING_ANCESTORS && seen->ancestors[i]; i++) {
		pid = seen->ancestors[i];
		root = proc_open_root(pid);
		fd = root < 0 ? -1 : open_if_not_reused(&search, root);
	}
	if (fd < 0)
		fd = open_if_not_reused(&search, -1);
	*root_fd = fd < 0 || root < 0 || shares_our_mounts(pid, root) ? -1 : fd_take(&root);
	return fd < 0 ? search.error : fd;
}
