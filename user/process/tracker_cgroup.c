/*
 * Which cgroup a process was in at a sample. /proc tells where it is now, so its word holds for
 * other processes only once something has confirmed it.
 */
#include "process/tracker_internal.h"

#include <string.h>

#include "process/cgroup.h"
#include "process/procfs.h"

/* NULL if it is gone or going. */
static char *read_path(const struct process *process, bool *is_v2)
{
	char *path = process->leader_exit_ns ? NULL : cgroup_of_process(process->pid, is_v2);
	struct proc_stat stat;

	/* Under v1, an exiting process shows as a member of the root. */
	if (path && !*is_v2 && strcmp(path, "/") == 0 &&
	    (proc_read_stat(process->pid, &stat) || stat.is_exiting)) {
		free(path);
		return NULL;
	}
	return path;
}

static char *read_cgroup(struct tracker *tracker, const struct process *process, uint64_t cgroup_id)
{
	struct known_cgroup *known = table_find(&tracker->cgroups, &cgroup_id);
	struct cgroup_identity identity;
	bool is_v2 = false;

	if (known && known->confirmed)
		return str_copy(known->path);
	char *path = read_path(process, &is_v2);

	if (path && is_v2 && !(known && strcmp(known->path, path) == 0)) {
		bool found = !cgroup_find(path, &identity);

		known = table_put(&tracker->cgroups, &cgroup_id, NULL);
		free(known->path);
		known->path = str_copy(path);
		known->confirmed = found && identity.id == cgroup_id;
		known->refuted = found && !known->confirmed;
	}
	return path;
}

/* It is gone, and most likely never left the cgroup that it was born in. */
static char *guess_cgroup(struct tracker *tracker, const struct process *process,
			  uint64_t cgroup_id)
{
	const struct known_cgroup *known = table_find(&tracker->cgroups, &cgroup_id);
	const struct process *ancestor = process;
	char *path = known && !known->refuted ? str_copy(known->path) : NULL;

	for (int i = 0; !path && ancestor->parent_pid && i < ANCESTOR_LIMIT; i++) {
		ancestor = tracker_use(tracker, ancestor->parent_pid, ancestor->fork_ns);
		if (ancestor->cgroup && ancestor->cgroup_id != cgroup_id)
			break;
		path = ancestor->cgroup ? str_copy(ancestor->cgroup)
					: read_cgroup(tracker, ancestor, cgroup_id);
	}
	return path;
}

static void set_cgroup(struct process *process, char *path, uint64_t cgroup_id)
{
	free(process->cgroup);
	process->cgroup = path;
	process->cgroup_id = cgroup_id;
}

const char *tracker_cgroup(struct tracker *tracker, struct process *process, uint64_t cgroup_id)
{
	if (tracker->live && !(process->cgroup && process->cgroup_id == cgroup_id))
		set_cgroup(process,
			   read_cgroup(tracker, process, cgroup_id)
				   ?: guess_cgroup(tracker, process, cgroup_id),
			   cgroup_id);
	return process->cgroup;
}

static bool is_with_parent(const struct tracker *tracker, const struct process *process,
			   const char *path)
{
	const struct process *parent = tracker_find(tracker, process->parent_pid, process->fork_ns);
	bool is_v2;
	scoped_free char *parents =
		read_path(parent ?: &(struct process){ .pid = process->parent_pid }, &is_v2);

	return parents && strcmp(parents, path) == 0;
}

/*
 * It takes two that agree. Launchers move one new process after another to the same place, so for
 * a process whose birth we saw, the other is its parent.
 */
static void note_membership(struct tracker *tracker, const struct process *process,
			    const struct first_sight *sight, const char *path)
{
	const struct known_cgroup *by_id = table_find(&tracker->cgroups, &sight->cgroup_id);
	struct known_membership *known =
		table_put(&tracker->memberships, &sight->facts.cgroups, NULL);

	if (by_id && (by_id->confirmed || by_id->refuted))
		known->confirmed = by_id->confirmed;
	else if (process->parent_pid)
		known->confirmed = is_with_parent(tracker, process, path);
	else
		known->confirmed = known->path && strcmp(known->path, path) == 0;
	free(known->path);
	known->path = str_copy(path);
}

void tracker_learn_cgroup(struct tracker *tracker, struct process *process,
			  const struct first_sight *sight)
{
	const struct known_membership *known =
		table_find(&tracker->memberships, &sight->facts.cgroups);
	uint64_t id = sight->cgroup_id;

	if (process->cgroup || !tracker->live) {
		tracker_cgroup(tracker, process, id);
	} else if (known && known->confirmed) {
		set_cgroup(process, str_copy(known->path), id);
	} else {
		char *path = read_cgroup(tracker, process, id);

		if (path)
			note_membership(tracker, process, sight, path);
		set_cgroup(process, path ?: guess_cgroup(tracker, process, id), id);
	}
}
