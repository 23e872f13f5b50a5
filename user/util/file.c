#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "util/scope.h"

enum {
	/* For workers, debug files, snapshots, HTTP clients and CPUs that come online. */
	SPARE_DESCRIPTORS = 96,
};

__attribute__((format(printf, 3, 0))) static int
read_text(char *text, size_t text_bytes, const char *path_format, va_list arguments)
{
	char path[PATH_MAX];
	size_t length = 0;

	text[0] = '\0';
	vsnprintf(path, sizeof(path), path_format, arguments);
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	while (length < text_bytes - 1) {
		ssize_t got = read(fd, text + length, text_bytes - 1 - length);

		if (got < 0)
			return -errno;
		if (got == 0)
			break;
		length += got;
	}
	if (length && text[length - 1] == '\n')
		length--;
	text[length] = '\0';
	return (int)length;
}

int file_read_text(char *text, size_t text_bytes, const char *path_format, ...)
{
	va_list arguments;

	va_start(arguments, path_format);
	int length = read_text(text, text_bytes, path_format, arguments);
	va_end(arguments);
	return length;
}

int file_read_number(int64_t *number, const char *path_format, ...)
{
	char text[32], *end;
	va_list arguments;

	va_start(arguments, path_format);
	int length = read_text(text, sizeof(text), path_format, arguments);
	va_end(arguments);
	if (length < 0)
		return length;
	*number = strtoll(text, &end, 0);
	return end == text ? -EINVAL : 0;
}

int file_open_handle(int root_fd, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	if (root_fd < 0)
		return open(path, O_PATH | O_CLOEXEC);
	return (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

int file_open_regular(int root_fd, const char *path)
{
	scoped_fd handle = file_open_handle(root_fd, path);
	struct stat status;
	char reopen[32];

	if (handle < 0 || fstat(handle, &status))
		return -errno;
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
	/* Through the handle, so that the file cannot be swapped; a lease must not block us. */
	snprintf(reopen, sizeof(reopen), "/proc/self/fd/%d", handle);
	int fd = open(reopen, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd < 0 ? -errno : fd;
}

void file_allow_many_descriptors(void)
{
	const rlim_t ample = 1 << 16;
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	if (limit.rlim_max >= ample || setrlimit(RLIMIT_NOFILE, &(struct rlimit){ ample, ample }))
		setrlimit(RLIMIT_NOFILE, &limit);
}

/* Descriptors are given out lowest first, so a high one shows that few are left. */
bool descriptor_is_scarce(int fd)
{
	struct rlimit limit;

	return fd >= 0 && !getrlimit(RLIMIT_NOFILE, &limit) &&
	       (rlim_t)fd + SPARE_DESCRIPTORS >= limit.rlim_cur;
}

bool file_is_kernel_interface(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) || system.f_type == PROC_SUPER_MAGIC ||
	       system.f_type == SYSFS_MAGIC || system.f_type == DEBUGFS_MAGIC ||
	       system.f_type == TRACEFS_MAGIC;
}
