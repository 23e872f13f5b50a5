#include "process/perf_map_source.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "process/procfs.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/overwrite.h"
#include "util/trouble.h"

enum {
	MOST_AUTHORS = 4,
	CLOCK_SLACK_SECONDS = 2,
};

/* A process that may have written a map. */
struct author {
	uint32_t pid, innermost_pid, uid;
	time_t start; /* Unix time, or 0 */
};

struct perf_map_source {
	int folder_fd; /* its /tmp, which may be unmounted at its exit; -1 for ours */
	size_t count;
	struct author authors[MOST_AUTHORS]; /* the process, then its parents */
};

static time_t unix_time_of(uint64_t start_ticks)
{
	uint64_t boot_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);

	return (time_t)(boot_ns / NS_PER_SECOND + start_ticks / sysconf(_SC_CLK_TCK));
}

static bool read_author(uint32_t pid, struct author *author, struct proc_stat *stat)
{
	struct proc_status status;

	if (proc_read_status(pid, &status) || proc_read_stat(pid, stat))
		return false;
	*author = (struct author){ pid, status.innermost_pid, status.uid,
				   unix_time_of(stat->start_ticks) };
	return true;
}

static bool is_own_name(int folder_fd, const char *path, const struct stat *opened)
{
	struct stat named;

	return opened->st_nlink == 1 && !fstatat(folder_fd, path, &named, AT_SYMLINK_NOFOLLOW) &&
	       is_same_file(&named, opened);
}

/* Under its own name: a link could lead into a folder that only root may enter. */
static bool is_roots_public_file(int folder_fd, const char *path, const struct stat *opened)
{
	return opened->st_uid == 0 && opened->st_mode & S_IROTH &&
	       is_own_name(folder_fd, path, opened);
}

/* `prefix` leads from `folder_fd` to /tmp. */
static int open_map(int folder_fd, const char *prefix, const struct author *author)
{
	scoped_free char *path = str_format("%sperf-%u.map", prefix, author->innermost_pid);
	scoped_fd fd = file_open_regular(folder_fd, path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return fd < 0 ? fd : -errno;
	/* Maps outlive their processes, and pids come round again. */
	if (status.st_mtime + CLOCK_SLACK_SECONDS < author->start)
		return -ENOENT;
	/* A server that starts as root has opened its map before it changes users. */
	if (status.st_uid == author->uid || is_roots_public_file(folder_fd, path, &status))
		return fd_take(&fd);
	trouble_warn(
		"owner of a perf map",
		"the perf map of process %u is ignored: its /tmp/%s belongs to user %u, and it runs as %u. Run `chown %u` on that file.",
		author->pid, basename(path), status.st_uid, author->uid, author->uid);
	return -EPERM;
}

int perf_map_open_own(uint32_t pid)
{
	scoped_fd root_fd = proc_open_root(proc_live_thread(pid));
	struct author author;
	struct proc_stat stat;

	if (root_fd < 0 || !read_author(pid, &author, &stat))
		return -ESRCH;
	return open_map(root_fd, "tmp/", &author);
}

int perf_map_open_recorded(uint32_t pid, uint32_t owner)
{
	scoped_free char *path = str_format("/tmp/perf-%u.map", pid);
	scoped_fd fd = file_open_regular(-1, path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return fd < 0 ? fd : -errno;
	/* It must be no link to a file that its planter could not read. */
	if (is_own_name(AT_FDCWD, path, &status) &&
	    (status.st_uid == owner || status.st_uid == geteuid() || status.st_uid == 0))
		return fd_take(&fd);
	trouble_warn(
		"owner of a perf map",
		"%s is ignored: it is a link, or belongs to neither you nor the recording's owner. If it is this recording's, put a copy of your own in its place.",
		path);
	return -EPERM;
}

/* False if it is neither ours nor can be held. */
static bool open_folder(uint32_t pid, int *folder_fd)
{
	scoped_fd root_fd = proc_open_root(proc_live_thread(pid));
	scoped_fd fd = root_fd < 0 ? -1 : file_open_handle(root_fd, "/tmp");
	struct stat ours, theirs;

	if (fd < 0 || fstat(fd, &theirs))
		return false;
	if (!stat("/tmp", &ours) && is_same_file(&ours, &theirs))
		fd_drop(&fd);
	else if (descriptor_is_scarce(fd))
		return false;
	*folder_fd = fd_take(&fd);
	return true;
}

/* The parent of an orphan is not the one that it forked from, and has its heap elsewhere. */
static void add_parents(struct perf_map_source *source, struct proc_stat child)
{
	struct proc_stat parent;

	while (source->count < MOST_AUTHORS && child.is_bare_fork &&
	       read_author(child.parent_pid, &source->authors[source->count], &parent) &&
	       parent.heap_start == child.heap_start) {
		source->count++;
		child = parent;
	}
}

struct perf_map_source *perf_map_source_create(uint32_t pid, uint32_t parent_pid,
					       uint32_t forked_from)
{
	struct perf_map_source source = { .count = 1 };
	struct author *own = source.authors;
	struct proc_stat stat;

	if (read_author(pid, own, &stat) && open_folder(pid, &source.folder_fd))
		add_parents(&source, stat);
	else if (read_author(parent_pid, own, &stat) && own->innermost_pid == parent_pid &&
		 open_folder(parent_pid, &source.folder_fd))
		own->pid = own->innermost_pid = pid;
	else
		return NULL;
	/* That parent may be gone, as a daemon's is. In another namespace its pid is then unknown.
	 */
	if (source.count == 1 && forked_from && own->innermost_pid == pid)
		source.authors[source.count++] =
			(struct author){ forked_from, forked_from, own->uid, 0 };
	return mem_copy(&source, sizeof(source));
}

void perf_map_source_destroy(struct perf_map_source *source)
{
	if (source)
		fd_drop(&source->folder_fd);
	free(source);
}

bool perf_map_source_is_current(const struct perf_map_source *source)
{
	struct proc_status status;

	return proc_read_status(source->authors->pid, &status) ||
	       status.uid == source->authors->uid;
}

int perf_map_source_open(const struct perf_map_source *source)
{
	scoped_fd ours = source->folder_fd < 0 ? file_open_handle(-1, "/tmp") : -1;
	int folder_fd = source->folder_fd < 0 ? ours : source->folder_fd, fd = -ENOENT;

	for (size_t i = 0; folder_fd >= 0 && fd == -ENOENT && i < source->count; i++)
		fd = open_map(folder_fd, "", &source->authors[i]);
	return fd;
}
