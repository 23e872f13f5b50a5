/* Control groups, and the containers and pods that their paths name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * A process's cgroup: its v2 path, or its v1 path where v2 is absent or unused. `is_v2` says which.
 * NULL if the process is gone. The caller frees it.
 */
char *cgroup_of_process(uint32_t pid, bool *is_v2);
/*
 * Its cgroup for one controller: in the v1 hierarchy that has it, or else in v2. `path` is NULL if
 * there is neither; the caller frees it. 0 or -errno.
 */
int cgroup_of_controller(uint32_t pid, const char *controller, char **path, bool *is_v2);

struct container_names {
	char container[64]; /* empty if there is none; an id is cut to 12 digits, as engines show it
			     */
	char pod[37];	    /* its UID */
};

struct container_names container_of_cgroup(const char *path);

/* The container, or else the systemd service, that the path lies in; or NULL. The caller frees it.
 */
char *service_of_cgroup(const char *path);

struct cgroup_identity {
	uint64_t id;
	uint32_t hierarchy; /* 0 for v2 */
};

/* Finds a cgroup by its path, with or without the mount point. 0 or -ENOENT. */
int cgroup_find(const char *path, struct cgroup_identity *identity);
