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
#include "util/overwrite.h"
#include "util/scope.h"
#include "util/units.h"
#include "util/variable.h"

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

static bool is_standard_output(FILE *stream)
{
	struct stat status;

	return !fstat(STDOUT_FILENO, &status) && is_file_of(fileno(stream), &status);
}

static int give_up(struct staged_file *file, int error)
{
	/* A refusal has been logged, and a reader such as `head` may leave when it likes. */
	if (error < 0 && !(error == -EPIPE && file->stream && is_standard_output(file->stream)))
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

static char *temporary_name(void)
{
	uint64_t random;

	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) != sizeof(random))
		random = getpid();
	return str_format(TEMPORARY_NAME("%016" PRIx64), random);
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
		file->temporary_name = temporary_name();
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

/* The file that the output goes to or replaces; false if there is none yet. */
static bool find_target(const struct staged_file *file, struct stat *status)
{
	return !(file->name ? fstatat(file->directory_fd, file->name, status, AT_SYMLINK_NOFOLLOW)
			    : fstat(fileno(file->stream), status));
}

static int check_target(const struct staged_file *file)
{
	struct stat status;

	if (!find_target(file, &status) || !S_ISREG(status.st_mode))
		return 0;
	if (file->name &&
	    (is_file_of(STDOUT_FILENO, &status) || is_file_of(STDERR_FILENO, &status)))
		return fail(
			EXIT_USAGE,
			"%s is also where standard output or error goes. Give each its own file.",
			file->path);
	scoped_free char *opened = str_format("/proc/self/fd/%d", fileno(file->stream));
	scoped_free char *target = realpath(file->name ? file->path : opened, NULL);

	return target ? overwrite_check(file->path, target, file->kind) : 0;
}

int staged_file_open_as(struct staged_file *file, const char *path, enum output_kind kind)
{
	*file = (struct staged_file){ .mode = 0600,
				      .kind = kind,
				      .path = str_copy(path ?: "standard output") };
	scoped_fd fd = open_target(file, path ?: "-");

	if (fd < 0)
		return give_up(file, fd);
	file->stream = fdopen(fd, "w");
	if (!file->stream)
		return give_up(file, -errno);
	fd_take(&fd);
	int error = check_target(file);

	return error ? give_up(file, error) : 0;
}

int staged_file_open(struct staged_file *file, const char *path)
{
	return staged_file_open_as(file, path, OUTPUT_OTHER);
}

bool staged_files_collide(const struct staged_file *a, const struct staged_file *b)
{
	struct stat first, second;

	if (find_target(a, &first) && find_target(b, &second))
		return is_same_file(&first, &second) && !S_ISCHR(first.st_mode);
	return a->name && b->name && strcmp(a->name, b->name) == 0 &&
	       !fstat(a->directory_fd, &first) && is_file_of(b->directory_fd, &first);
}

FILE *staged_file_scratch(const struct staged_file *file)
{
	scoped_free char *folder = variable_text("TMPDIR") ?: str_copy(P_tmpdir);
	scoped_free char *name = temporary_name();
	scoped_free char *path = file->name ? str_copy(name) : str_format("%s/%s", folder, name);
	int directory_fd = file->name ? file->directory_fd : AT_FDCWD;
	int fd = openat(directory_fd, path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);

	if (fd >= 0) {
		unlinkat(directory_fd, path, 0);
		return fdopen(fd, "w+");
	}
	if (file->name)
		log_error("cannot write beside %s: %m.%s", file->path, cure(-errno));
	else
		log_error("cannot make a temporary file in %s: %m. Name another folder in TMPDIR.",
			  folder);
	return NULL;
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

		if (error != -EEXIST || file->is_new)
			return error;
		file->temporary_name = temporary_name();
		if ((error = link_as(file, file->temporary_name)))
			return error;
	}
	if (renameat(file->directory_fd, file->temporary_name, file->directory_fd, file->name))
		return -errno;
	return 0;
}

/*
 * A name that was not the caller's does not become theirs: it may be /etc/passwd. Nor does it go to
 * its old owner, who may have planted it to read what we write.
 */
static void hand_over(const struct staged_file *file, const struct stat *replaced)
{
	uid_t uid;
	gid_t gid;

	if (file->stays_ours || !sudo_caller(&uid, &gid))
		return;
	if (!replaced || replaced->st_uid == uid) {
		if (fchown(fileno(file->stream), uid, gid))
			log_warning("%s stays root's: %s.", file->path, strerror(errno));
	} else if (!(file->mode & S_IROTH)) {
		log_note("%s belongs to root, since the file that it replaced was not yours.",
			 file->path);
	}
}

static int publish(struct staged_file *file)
{
	int fd = fileno(file->stream);
	struct stat replaced;

	if (fsync(fd))
		return -errno;
	fchmod(fd, file->mode); /* some file systems have no modes or owners */
	bool replaces = find_target(file, &replaced);

	if (replaces && file->is_new)
		return fail(EXIT_USAGE, "%s has just appeared, and is kept. Try again.",
			    file->path);
	/* Again, since inputs are found, and files appear, while the work is done. */
	int error = check_target(file) ?: give_name(file);

	if (error)
		return error;
	/* Last, since linking another user's file takes a capability. */
	hand_over(file, replaces ? &replaced : NULL);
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
