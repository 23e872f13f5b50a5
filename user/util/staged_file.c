#include "util/staged_file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "util/alloc.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/units.h"

#define TEMPORARY_NAME(middle) ".pgbpf-" middle ".tmp"

bool sudo_caller(uid_t *uid, gid_t *gid)
{
	uint64_t user, group;

	if (geteuid() != 0 || parse_count(getenv("SUDO_UID") ?: "", &user) ||
	    parse_count(getenv("SUDO_GID") ?: "", &group) || user >= UINT32_MAX ||
	    group >= UINT32_MAX)
		return false;
	*uid = user;
	*gid = group;
	return true;
}

static const char *cure(int error)
{
	switch (-error) {
	case ENOENT:
		return " Create its directory first.";
	case EACCES:
	case EPERM:
	case EROFS:
		return " Choose a place that you may write to.";
	case EISDIR:
		return " Name a file inside it.";
	case ENOSPC:
	case EDQUOT:
	case EFBIG:
		return " Free some space, or choose another place.";
	case ELOOP:
		return " Another user's link is not followed: name the file itself.";
	case EEXIST:
		return " Another user's pipe is not written to: choose another name.";
	default:
		return "";
	}
}

static int give_up(struct staged_file *file, int error)
{
	log_error("cannot write %s: %s.%s", file->path, strerror(-error), cure(error));
	staged_file_discard(file);
	return error;
}

/* The descriptor of ours that a path stands for, or -1. */
static int named_descriptor(const char *path)
{
	uint64_t fd;

	if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
		return STDOUT_FILENO;
	if (strcmp(path, "/dev/stderr") == 0)
		return STDERR_FILENO;
	if (fnmatch("/dev/fd/*", path, 0) && fnmatch("/proc/self/fd/*", path, 0))
		return -1;
	return parse_count(strrchr(path, '/') + 1, &fd) || fd > INT32_MAX ? -1 : (int)fd;
}

bool names_standard_output(const char *path)
{
	return path && named_descriptor(path) == STDOUT_FILENO;
}

static void choose_temporary_name(struct staged_file *file)
{
	uint64_t random;

	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) != sizeof(random))
		random = getpid();
	file->temporary_name = str_format(TEMPORARY_NAME("%016" PRIx64), random);
}

static int open_beside(struct staged_file *file, const char *path)
{
	scoped_free char *for_directory = str_copy(path), *for_name = str_copy(path);

	if (!*path || path[strlen(path) - 1] == '/')
		return -ENOENT;
	file->directory_fd = open(dirname(for_directory), O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (file->directory_fd < 0)
		return -errno;
	file->name = str_copy(basename(for_name));
	/* A file with no name is given one through /proc. */
	int fd = access("/proc/self/fd", F_OK)
			 ? -1
			 : openat(file->directory_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);

	if (fd < 0) {
		choose_temporary_name(file);
		fd = openat(file->directory_fd, file->temporary_name,
			    O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
	}
	if (fd < 0)
		return -errno;
	flock(fd, LOCK_EX | LOCK_NB); /* tells a sweep that the writer lives */
	return fd;
}

static bool is_ours(const struct stat *status)
{
	uid_t caller;
	gid_t group;

	return status->st_uid == 0 || status->st_uid == geteuid() ||
	       (sudo_caller(&caller, &group) && status->st_uid == caller);
}

static int open_target(struct staged_file *file, const char *path)
{
	int fd = named_descriptor(path);
	struct stat status;

	if (fd >= 0) {
		fflush(stdout);
		return (fd = fcntl(fd, F_DUPFD_CLOEXEC, 3)) < 0 ? -errno : fd;
	}
	if (lstat(path, &status))
		return errno == ENOENT ? open_beside(file, path) : -errno;
	if (S_ISLNK(status.st_mode) && !is_ours(&status))
		return -ELOOP;
	scoped_free char *target = realpath(path, NULL);

	if (stat(path, &status))
		return errno == ENOENT ? open_beside(file, path) : -errno;
	/* In a shared folder, it could hold us for ever, or take what we write. */
	if (S_ISFIFO(status.st_mode) && !is_ours(&status))
		return -EEXIST;
	if (!S_ISREG(status.st_mode))
		return (fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC)) < 0 ? -errno : fd;
	if (!target || faccessat(AT_FDCWD, target, W_OK, AT_EACCESS))
		return -errno;
	return open_beside(file, target);
}

int staged_file_open(struct staged_file *file, const char *path)
{
	*file = (struct staged_file){ .mode = 0600, .path = str_copy(path ?: "standard output") };
	scoped_fd fd = open_target(file, path ?: "-");

	if (fd < 0)
		return give_up(file, fd);
	file->stream = fdopen(fd, "w");
	if (!file->stream)
		return give_up(file, -errno);
	fd_take(&fd);
	return 0;
}

static int link_as(const struct staged_file *file, const char *name)
{
	scoped_free char *link = str_format("/proc/self/fd/%d", fileno(file->stream));

	return linkat(AT_FDCWD, link, file->directory_fd, name, AT_SYMLINK_FOLLOW) ? -errno : 0;
}

static int give_name(struct staged_file *file)
{
	if (!file->temporary_name) {
		int error = link_as(file, file->name);

		if (error != -EEXIST)
			return error;
		choose_temporary_name(file);
		if ((error = link_as(file, file->temporary_name)))
			return error;
	}
	if (renameat(file->directory_fd, file->temporary_name, file->directory_fd, file->name))
		return -errno;
	return 0;
}

static int publish(struct staged_file *file)
{
	int fd = fileno(file->stream);
	uid_t uid;
	gid_t gid;

	if (fsync(fd))
		return -errno;
	fchmod(fd, file->mode); /* some file systems have no modes or owners */
	int error = give_name(file);

	if (error)
		return error;
	/* Last, since linking another user's file takes a capability. */
	if (sudo_caller(&uid, &gid) && fchown(fd, uid, gid))
		log_warning("%s stays root's: %s.", file->path, strerror(errno));
	scoped_fd directory = openat(file->directory_fd, ".", O_RDONLY | O_CLOEXEC);

	if (directory >= 0)
		fsync(directory);
	return 0;
}

int staged_file_commit(struct staged_file *file)
{
	int error = 0;

	if (fflush(file->stream) || ferror(file->stream))
		error = errno ? -errno : -EIO;
	else if (file->name)
		error = publish(file);
	if (error)
		return give_up(file, error);
	staged_file_discard(file);
	return 0;
}

void staged_file_discard(struct staged_file *file)
{
	if (file->temporary_name)
		unlinkat(file->directory_fd, file->temporary_name, 0);
	if (file->stream)
		fclose(file->stream);
	if (file->name)
		close(file->directory_fd);
	free(file->path);
	free(file->name);
	free(file->temporary_name);
	*file = (struct staged_file){ 0 };
}

void staged_file_sweep(const char *directory)
{
	scoped_dir *entries = opendir(directory);

	for (struct dirent *entry; entries && (entry = readdir(entries));) {
		if (fnmatch(TEMPORARY_NAME("????????????????"), entry->d_name, 0))
			continue;
		scoped_fd fd = openat(dirfd(entries), entry->d_name,
				      O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

		if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
			unlinkat(dirfd(entries), entry->d_name, 0);
	}
}
