#include "process/cgroup_memory.h"

#include <errno.h>
#include <mntent.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "process/cgroup.h"
#include "process/procfs.h"
#include "util/file.h"
#include "util/scope.h"

#define V1_NO_LIMIT (1ULL << 62) /* it writes the greatest multiple of a page */
#define INITIAL_CGROUP_NAMESPACE_INODE 0xeffffffbU

enum {
	STAT_BYTES = 8192,
	KEPT_CACHE_SHARE = 32, /* of a limit: stands for the low watermark of MemAvailable */
};

struct limit_files {
	const char *limit, *usage;
	const char *inherited; /* in memory.stat: the tightest over all ancestors, seen or not */
};

struct controller {
	struct limit_files limits[2];
	const char *active_file, *inactive_file, *dirty, *writeback;
};

static const struct controller v1 = {
	{ { "memory.limit_in_bytes", "memory.usage_in_bytes", "hierarchical_memory_limit" },
	  { "memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes",
	    "hierarchical_memsw_limit" } },
	"total_active_file",
	"total_inactive_file",
	"total_dirty",
	"total_writeback",
};

static const struct controller v2 = {
	{ { "memory.max", "memory.current", NULL }, { "memory.high", "memory.current", NULL } },
	"active_file",
	"inactive_file",
	"file_dirty",
	"file_writeback",
};

static bool holds_thread(const char *directory, bool is_v2, uint32_t tid)
{
	scoped_free char *path = str_format("%s/%s", directory, is_v2 ? "cgroup.threads" : "tasks");
	scoped_file *threads = fopen(path, "re");
	char line[32];

	while (threads && fgets(line, sizeof(line), threads))
		if (strtoul(line, NULL, 10) == tid)
			return true;
	return false;
}

static char *search_below(const char *directory, bool is_v2, uint32_t tid)
{
	if (holds_thread(directory, is_v2, tid))
		return str_copy(directory);
	scoped_dir *children = opendir(directory);
	char *found = NULL;

	for (struct dirent *entry; children && !found && (entry = readdir(children));) {
		if (entry->d_type != DT_DIR || strcmp(entry->d_name, ".") == 0 ||
		    strcmp(entry->d_name, "..") == 0)
			continue;
		scoped_free char *child = str_format("%s/%s", directory, entry->d_name);

		found = search_below(child, is_v2, tid);
	}
	return found;
}

/*
 * `path` starts at the root of our cgroup namespace, and a mount may start above or below that.
 * Names above that root are not told at all, so the cgroup is known by its list of threads.
 */
static char *find_in_mount(const char *mount, const char *path, bool is_v2, uint32_t tid)
{
	scoped_free char *usual = str_format("%s%s", mount, strcmp(path, "/") == 0 ? "" : path);

	return holds_thread(usual, is_v2, tid) ? str_copy(usual) : search_below(mount, is_v2, tid);
}

static bool is_memory_mount(const struct mntent *mount, bool is_v2)
{
	return is_v2 ? strcmp(mount->mnt_type, "cgroup2") == 0
		     : strcmp(mount->mnt_type, "cgroup") == 0 && hasmntopt(mount, "memory");
}

/* Of several mounts, the one that shows the most ancestors. */
static int find_in_mounts(struct memory_cgroup *cgroup, const char *path, uint32_t tid)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent mount;
	char line[2 * PATH_MAX];

	if (!mounts)
		return -errno;
	while (getmntent_r(mounts, &mount, line, sizeof(line))) {
		if (!is_memory_mount(&mount, cgroup->is_v2))
			continue;
		char *found = find_in_mount(mount.mnt_dir, path, cgroup->is_v2, tid);
		size_t mount_length = strlen(mount.mnt_dir);

		if (found && (!cgroup->directory ||
			      strlen(found + mount_length) >
				      strlen(cgroup->directory + cgroup->mount_length))) {
			free(cgroup->directory);
			cgroup->directory = found;
			cgroup->mount_length = mount_length;
		} else {
			free(found);
		}
	}
	endmntent(mounts);
	return cgroup->directory ? 0 : -ENOENT;
}

static bool is_machine_root(const char *path)
{
	struct stat namespace;

	return strcmp(path, "/") == 0 && !stat("/proc/self/ns/cgroup", &namespace) &&
	       namespace.st_ino == INITIAL_CGROUP_NAMESPACE_INODE;
}

static uint64_t stat_value(const char *stat, const char *name, uint64_t if_missing)
{
	size_t length = strlen(name);

	for (const char *at = strstr(stat, name); at; at = strstr(at + length, name))
		if ((at == stat || at[-1] == '\n') && at[length] == ' ')
			return strtoull(at + length, NULL, 10);
	return if_missing;
}

/* Only the true root lacks cgroup.events in v2, or has release_agent in v1. */
static bool hides_limits(const struct memory_cgroup *cgroup)
{
	scoped_free char *top = str_format("%.*s", (int)cgroup->mount_length, cgroup->directory);
	scoped_free char *mark =
		str_format("%s/%s", top, cgroup->is_v2 ? "cgroup.events" : "release_agent");
	char stat[STAT_BYTES];

	if (cgroup->is_v2)
		return !access(mark, F_OK);
	return access(mark, F_OK) &&
	       (file_read_text(stat, sizeof(stat), "%s/memory.stat", top) < 0 ||
		stat_value(stat, v1.limits[0].inherited, 0) < V1_NO_LIMIT);
}

int memory_cgroup_init(struct memory_cgroup *cgroup, uint32_t pid)
{
	uint32_t tid = pid ? proc_live_thread(pid) : (uint32_t)getpid();
	scoped_free char *path = NULL;

	*cgroup = (struct memory_cgroup){ 0 };
	int error = cgroup_of_controller(tid, "memory", &path, &cgroup->is_v2);

	if (error || !path || is_machine_root(path))
		return error;
	error = find_in_mounts(cgroup, path, tid);
	cgroup->hides_limits = !error && hides_limits(cgroup);
	return error;
}

void memory_cgroup_deinit(struct memory_cgroup *cgroup)
{
	free(cgroup->directory);
	cgroup->directory = NULL;
}

/* Shared memory is on the anonymous lists, so it is not counted. */
static uint64_t reclaimable_bytes(const struct controller *controller, const char *stat,
				  uint64_t limit_bytes)
{
	uint64_t cache = stat_value(stat, controller->active_file, 0) +
			 stat_value(stat, controller->inactive_file, 0);
	uint64_t unwritten =
		stat_value(stat, controller->dirty, 0) + stat_value(stat, controller->writeback, 0);
	uint64_t clean = cache - MIN(unwritten, cache);

	return clean - MIN(clean / 2, limit_bytes / KEPT_CACHE_SHARE);
}

/* A file is missing at the root of v2, where the controller is off, and where swap is uncounted. */
static int read_limit(const char *directory, const char *name, uint64_t *bytes)
{
	char text[32];
	int length = file_read_text(text, sizeof(text), "%s/%s", directory, name);

	*bytes = length <= 0 || strcmp(text, "max") == 0 ? UINT64_MAX : strtoull(text, NULL, 10);
	return length < 0 && length != -ENOENT ? length : 0;
}

/* With `inherit`, the limits of the ancestors count as this cgroup's own. */
static int read_level(const struct controller *controller, const char *directory, bool inherit,
		      cgroup_limit_list *limits)
{
	char text[STAT_BYTES];
	struct stat status;

	if (stat(directory, &status))
		return -errno;
	for (size_t i = 0; i < ARRAY_SIZE(controller->limits); i++) {
		const struct limit_files *files = &controller->limits[i];
		bool inherits = inherit && files->inherited;
		uint64_t limit, used;
		int64_t usage;
		int error = read_limit(directory, files->limit, &limit);

		/* Reading memory.stat makes the kernel add up the whole subtree. */
		if (!error && (limit < V1_NO_LIMIT || inherits))
			error = file_read_text(text, sizeof(text), "%s/memory.stat", directory);
		if (error < 0)
			return error;
		inherits = inherits && stat_value(text, files->inherited, UINT64_MAX) < limit;
		if (inherits)
			limit = stat_value(text, files->inherited, UINT64_MAX);
		if (limit >= V1_NO_LIMIT)
			continue;
		error = file_read_number(&usage, "%s/%s", directory, files->usage);
		if (error)
			return error;
		used = usage - MIN((uint64_t)usage, reclaimable_bytes(controller, text, limit));
		vec_push(limits, { status.st_ino * ARRAY_SIZE(controller->limits) + i, limit,
				   limit - MIN(used, limit),
				   inherits ? files->inherited : files->limit, strlen(directory) });
	}
	return 0;
}

int memory_cgroup_read(const struct memory_cgroup *cgroup, cgroup_limit_list *limits)
{
	scoped_free char *directory = str_copy(cgroup->directory);

	while (directory) {
		char *last_name = strrchr(directory + cgroup->mount_length, '/');
		int error = read_level(cgroup->is_v2 ? &v2 : &v1, directory,
				       !last_name && cgroup->hides_limits, limits);

		if (error || !last_name)
			return error;
		*last_name = '\0';
	}
	return 0;
}
