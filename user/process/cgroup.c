#include "process/cgroup.h"

#include <errno.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>

#include "util/alloc.h"
#include "util/file.h"
#include "util/scope.h"

enum {
	CONTAINER_ID_DIGITS = 64,
	SHORT_ID_DIGITS = 12,
	POD_UID_LENGTH = 36,
	MEMBERSHIP_BYTES = 16384,
};

/* A line of /proc/PID/cgroup. */
struct membership {
	uint32_t hierarchy;
	char *controllers, *path;
};

static bool next_membership(char **text, struct membership *membership)
{
	char *line = strsep(text, "\n");

	if (!line)
		return false;
	membership->hierarchy = strtoul(strsep(&line, ":"), NULL, 10);
	membership->controllers = strsep(&line, ":");
	membership->path = line;
	return line;
}

/* Higher for the hierarchy that says more about who owns a process. */
static int rank_membership(const struct membership *membership)
{
	if (strcmp(membership->path, "/") == 0)
		return membership->hierarchy ? 2 : 1;
	if (!membership->hierarchy)
		return 5;
	return strstr(membership->controllers, "memory") ? 4 : 3;
}

char *cgroup_of_process(uint32_t pid, bool *is_v2)
{
	char text[MEMBERSHIP_BYTES], *rest = text;
	struct membership best = { 0 }, line;

	if (file_read_text(text, sizeof(text), "/proc/%u/cgroup", pid) <= 0)
		return NULL;
	while (next_membership(&rest, &line))
		if (!best.path || rank_membership(&line) > rank_membership(&best))
			best = line;
	*is_v2 = !best.hierarchy;
	return str_copy(best.path);
}

static bool has_controller(char *controllers, const char *controller)
{
	while (controllers)
		if (strcmp(strsep(&controllers, ","), controller) == 0)
			return true;
	return false;
}

int cgroup_of_controller(uint32_t pid, const char *controller, char **path, bool *is_v2)
{
	char text[MEMBERSHIP_BYTES], *rest = text;
	struct membership best = { 0 }, line;
	int length = file_read_text(text, sizeof(text), "/proc/%u/cgroup", pid);

	if (length < 0)
		return length == -ENOENT ? -ESRCH : length;
	while (next_membership(&rest, &line))
		if (line.hierarchy ? has_controller(line.controllers, controller) : !best.path)
			best = line;
	*is_v2 = !best.hierarchy;
	*path = str_copy(best.path);
	return 0;
}

static void find_pod(const char *path, struct container_names *names)
{
	for (const char *at = strstr(path, "pod"); at; at = strstr(at + 1, "pod")) {
		const char *uid = at + strlen("pod");
		size_t length = strspn(uid, "0123456789abcdef-_");

		/* A static pod's UID has no dashes. */
		if (length != POD_UID_LENGTH && length != POD_UID_LENGTH - 4)
			continue;
		/* systemd's driver writes dashes as underscores. */
		for (size_t i = 0; i < length; i++)
			names->pod[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
		return;
	}
}

struct container_names container_of_cgroup(const char *path)
{
	static const char lxc[] = "/lxc.payload.";
	struct container_names names = { 0 };
	const char *name = strstr(path, lxc);

	if (name) {
		name += strlen(lxc);
		snprintf(names.container, sizeof(names.container), "%.*s", (int)strcspn(name, "/"),
			 name);
	}
	for (const char *at = path; *at;) {
		size_t digits = strspn(at, "0123456789abcdef");

		if (digits == CONTAINER_ID_DIGITS)
			snprintf(names.container, sizeof(names.container), "%.*s", SHORT_ID_DIGITS,
				 at);
		at += digits ? digits : 1;
	}
	find_pod(path, &names);
	return names;
}

char *service_of_cgroup(const char *path)
{
	struct container_names names = container_of_cgroup(path ?: "");
	scoped_free char *copy = str_copy(path);
	const char *unit = NULL;

	/* user@1000.service holds all that a user runs, and a scope whatever a shell starts. */
	for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
		const char *suffix = strrchr(name, '.');

		if (same_text(suffix, ".service") && !starts_with(name, "user@"))
			unit = name;
	}
	return str_copy(names.container[0] ? names.container : unit);
}

/* The kernel's number for a mounted hierarchy, or -1 if the mount is none. */
static int hierarchy_of_mount(const struct mntent *mount)
{
	char text[MEMBERSHIP_BYTES], *rest = text;
	struct membership line;

	if (strcmp(mount->mnt_type, "cgroup2") == 0)
		return 0;
	if (strcmp(mount->mnt_type, "cgroup") != 0 ||
	    file_read_text(text, sizeof(text), "/proc/self/cgroup") <= 0)
		return -1;
	while (next_membership(&rest, &line))
		if (line.hierarchy && hasmntopt(mount, strsep(&line.controllers, ",")))
			return (int)line.hierarchy;
	return -1;
}

/* Higher for the likelier meaning of `path`; 0 if this mount has no such cgroup. */
static int rank_mount(const struct mntent *mount, const char *path, struct stat *cgroup)
{
	scoped_free char *below = str_format("%s/%s", mount->mnt_dir, path);
	struct stat root;

	if (stat(mount->mnt_dir, &root))
		return 0;
	if (!stat(path, cgroup) && S_ISDIR(cgroup->st_mode) && cgroup->st_dev == root.st_dev)
		return 4;
	if (stat(below, cgroup) || !S_ISDIR(cgroup->st_mode) || cgroup->st_dev != root.st_dev)
		return 0;
	if (strcmp(mount->mnt_type, "cgroup2") == 0)
		return 3;
	return hasmntopt(mount, "memory") ? 2 : 1;
}

int cgroup_find(const char *path, struct cgroup_identity *identity)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;
	int best = 0;

	if (!mounts)
		return -ENOENT;
	while ((mount = getmntent(mounts))) {
		struct stat cgroup;
		int hierarchy = hierarchy_of_mount(mount);
		int rank = hierarchy < 0 ? 0 : rank_mount(mount, path, &cgroup);

		if (rank > best) {
			best = rank;
			*identity = (struct cgroup_identity){ cgroup.st_ino, hierarchy };
		}
	}
	endmntent(mounts);
	return best ? 0 : -ENOENT;
}
