/*
 * The memory limits that cgroups put on a process: v1 or v2, its own cgroup's and its ancestors'.
 * Nothing here logs. An error means "not known", and never "no limit".
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/vec.h"

struct memory_cgroup {
	char *directory;     /* NULL if no cgroup can limit the process */
	size_t mount_length; /* of the start of `directory` that is the mount point */
	bool is_v2;
	bool hides_limits; /* cgroups above the mount may limit it, and their room cannot be read */
};

struct cgroup_limit {
	uint64_t id; /* the same for each process that is under this limit */
	uint64_t limit_bytes;
	uint64_t room_bytes;	 /* clean file cache counts as room, as in MemAvailable */
	const char *name;	 /* the kernel's, such as memory.max */
	size_t directory_length; /* of the start of `directory` that is the cgroup which sets it */
};

typedef VEC(struct cgroup_limit) cgroup_limit_list;

/*
 * Of process `pid`; 0 is this one. Gives 0 or -errno: -ENOENT if no mount shows its cgroup.
 * A container's mounts hide the cgroups above it. v1 still tells their limit, and v2 does not.
 */
int memory_cgroup_init(struct memory_cgroup *cgroup, uint32_t pid);
/* Appends each limit that is set, as it stands now. */
int memory_cgroup_read(const struct memory_cgroup *cgroup, cgroup_limit_list *limits);
void memory_cgroup_deinit(struct memory_cgroup *cgroup);
