#include "symbolize/source_file.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pthread.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "profile/standard_library.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/scope.h"

enum {
	MOST_BYTES = 64 << 20,
	MOST_GROUPS = 1024,
};

#define AUTHOR_UNKNOWN ((uid_t)65534) /* nobody */

struct opening {
	int root_fd;
	const char *path;
	uid_t uid;
	gid_t gid, groups[MOST_GROUPS];
	int group_count;
	int fd;
};

/* With no links, or NULL. */
static char *real_path_of(int fd)
{
	scoped_free char *link = str_format("/proc/self/fd/%d", fd);

	return realpath(link, NULL);
}

/* Leaves the folder that holds it, with a slash at its end. */
static void cut_last_part(char *path)
{
	size_t length = strlen(path);

	while (length > 1 && path[--length - 1] != '/')
		;
	path[length] = '\0';
}

/* A download is ours to own, but is a stranger's work. */
void provenance_add(struct provenance *provenance, int fd, bool is_download)
{
	scoped_free char *path = real_path_of(fd) ?: str_copy("/");
	struct stat status;
	uid_t owner = is_download || fstat(fd, &status) ? AUTHOR_UNKNOWN : status.st_uid;

	if (owner && owner != provenance->author)
		provenance->author = provenance->author ? AUTHOR_UNKNOWN : owner;
	cut_last_part(path);
	if (!*provenance->folder)
		snprintf(provenance->folder, sizeof(provenance->folder), "%s", path);
	while (!starts_with(path, provenance->folder))
		cut_last_part(provenance->folder);
}

/* Whether anyone could read it, who had got as far as the binary. */
static bool is_public(int fd, const struct stat *file, const struct provenance *provenance)
{
	scoped_free char *path = real_path_of(fd);
	struct stat folder;

	if (!path || !(file->st_mode & S_IROTH))
		return false;
	for (cut_last_part(path); path[1] && !starts_with(provenance->folder, path);
	     cut_last_part(path))
		if (stat(path, &folder) || !(folder.st_mode & S_IXOTH))
			return false;
	return true;
}

static void find_groups(struct opening *opening)
{
	const struct passwd *user = getpwuid(opening->uid);

	opening->gid = user ? user->pw_gid : AUTHOR_UNKNOWN;
	opening->group_count = MOST_GROUPS;
	if (!user ||
	    getgrouplist(user->pw_name, user->pw_gid, opening->groups, &opening->group_count) < 0)
		opening->group_count = 0;
}

/* These calls change only the thread, which ends here. libc's setgroups() would change all. */
static void *open_in_thread(void *context)
{
	struct opening *opening = context;

	setfsgid(opening->gid);
	setfsuid(opening->uid);
	if (!syscall(SYS_setgroups, opening->group_count, opening->groups) &&
	    (gid_t)setfsgid(-1) == opening->gid && (uid_t)setfsuid(-1) == opening->uid)
		opening->fd = file_open_regular(opening->root_fd, opening->path);
	return NULL;
}

static int open_as(uid_t uid, int root_fd, const char *path)
{
	struct opening opening = { root_fd, path, uid, .fd = -EACCES };
	pthread_t thread;

	find_groups(&opening);
	if (!pthread_create(&thread, NULL, open_in_thread, &opening))
		pthread_join(thread, NULL);
	return opening.fd;
}

/*
 * Root can act as the author. Any other user cannot, and root's own binary may be a stranger's
 * work, so then a file outside the user's folders must be public, or be the author's.
 */
static int open_source(const struct provenance *provenance, const char *root, bool is_vouched_for,
		       const char *path)
{
	uid_t author = provenance->author;
	bool acts_as_author = author && !geteuid();
	scoped_fd root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	if (root_fd < 0)
		return -ENOENT;
	scoped_fd fd =
		acts_as_author ? open_as(author, root_fd, path) : file_open_regular(root_fd, path);

	if (fd < 0)
		return fd == -EACCES || fd == -EINVAL ? fd : -ENOENT;
	if (file_is_kernel_interface(fd) || fstat(fd, &status))
		return -EINVAL;
	if (acts_as_author || is_vouched_for || is_public(fd, &status, provenance) ||
	    (author && (author == geteuid() || author == status.st_uid)))
		return fd_take(&fd);
	return -EACCES;
}

static void split_lines(struct source_file *file, size_t size)
{
	for (char *line = file->bytes, *end = line + size; line < end;) {
		char *last = memchr(line, '\n', end - line) ?: end;

		*last = '\0';
		if (last > line && last[-1] == '\r')
			last[-1] = '\0';
		vec_push(&file->lines, line);
		line = last + 1;
	}
}

static int read_lines(int fd, struct source_file *file)
{
	struct stat status;

	if (fstat(fd, &status) || status.st_size > MOST_BYTES)
		return -EFBIG;
	file->modified_unix_ns = status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
	file->bytes = mem_alloc(status.st_size + 1, 1);
	ssize_t size = pread(fd, file->bytes, status.st_size, 0);

	split_lines(file, size < 0 ? 0 : size);
	return size < 0 ? -EINVAL : 0;
}

/* `end` is a part of the file's path, from a slash on. -ENOENT if no folder has it. */
static int open_in_folders(const struct source_search *search, const char *end,
			   struct source_file *file)
{
	for (size_t i = 0; i < search->folder_count; i++) {
		int fd = open_source(search->provenance, search->folders[i], true, end);

		if (fd == -ENOENT)
			continue;
		char *found = str_format("%s%s", search->folders[i], end);

		free(file->path);
		file->path = found;
		return fd;
	}
	return -ENOENT;
}

/*
 * Tries the longest end of its path first. For a file from outside the build's directory the bare
 * name comes last, if at all: "mod.rs" or "util.h" may well be one of the user's too.
 */
static int find_source(const struct source_search *search, bool is_outside,
		       struct source_file *file)
{
	const char *last = strrchr(file->path, '/');
	int fd = -ENOENT;

	for (const char *end = file->path; end && !(is_outside && end == last);
	     end = strchr(end + 1, '/'))
		if ((fd = open_in_folders(search, end, file)) != -ENOENT)
			return fd;
	fd = open_source(search->provenance, "/", false, file->path);
	if (fd >= 0 || !is_outside || is_standard_source(file->path, NULL))
		return fd;
	int moved = open_in_folders(search, last, file);

	return moved == -ENOENT ? fd : moved;
}

int source_file_read(const struct source_search *search, const char *name, struct source_file *file)
{
	const char *directory = search->build_directory ?: ".";
	/* A build may have hidden its directory, as "." or "./build". Ours is the best guess. */
	bool is_guess = name[0] != '/' && directory[0] != '/';
	scoped_free char *here = is_guess ? getcwd(NULL, 0) : NULL;

	*file = (struct source_file){
		.path = name[0] == '/' ? str_copy(name)
				       : str_format("%s%s%s/%s", here ?: "", is_guess ? "/" : "",
						    directory, name),
	};
	scoped_fd fd = find_source(search, name[0] == '/', file);

	if (fd == -ENOENT && is_guess) {
		free(file->path);
		file->path = str_copy(name);
	}
	return fd < 0 ? fd : read_lines(fd, file);
}

void source_file_clear(struct source_file *file)
{
	free(file->path);
	free(file->bytes);
	vec_free(&file->lines);
}
