#include "collect/targets.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "process/cgroup.h"
#include "process/lineage.h"
#include "process/procfs.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/suggest.h"

enum {
	LISTINGS_OF_DESCENDANTS = 4,
};

static int check_pids(const struct targets *targets)
{
	vec_each(pid, &targets->pids)
		if (*pid >= PID_LIMIT || !proc_is_running(*pid))
			return fail(
				-ESRCH,
				"no process %u is running. Find its pid with `ps`, or name it with --comm.",
				*pid);
	return 0;
}

static int check_cpus(const struct cpu_set *wanted)
{
	int possible = libbpf_num_possible_cpus();
	struct cpu_set online;
	bool any_online = cpu_set_online(&online) || !cpu_set_count(wanted);

	for (int cpu = 0; cpu < CPU_LIMIT; cpu++) {
		if (cpu_set_has(wanted, cpu) && cpu >= possible)
			return fail(-ENODEV, "there is no CPU %d. Give --cpu numbers from 0 to %d.",
				    cpu, possible - 1);
		any_online |= cpu_set_has(wanted, cpu) && cpu_set_has(&online, cpu);
	}
	return any_online
		       ? 0
		       : fail(-ENODEV,
			      "all the CPUs of --cpu are offline. `lscpu` lists the online ones.");
}

/* No error: such a process may be about to start. */
static void warn_of_absent_comm(const char *comm)
{
	scoped_free char *kept = str_format("%.*s", COMM_BYTES - 1, comm);
	struct suggestion suggestion = { .typed = kept };
	scoped_dir *processes = opendir("/proc");
	char nearest[COMM_BYTES];
	struct proc_stat stat;

	for (struct dirent *entry; processes && (entry = readdir(processes));) {
		uint32_t pid = strtoul(entry->d_name, NULL, 10);

		if (!pid || proc_read_stat(pid, &stat))
			continue;
		if (strcmp(stat.comm, kept) == 0)
			return;
		suggestion_offer(&suggestion, stat.comm);
		if (suggestion.best == stat.comm)
			suggestion.best = memcpy(nearest, stat.comm, sizeof(nearest));
	}
	log_warning("no process is named '%s' yet.%s", comm, suggestion_hint(&suggestion));
}

static int prepare_comms(const struct targets *targets, struct load_options *options)
{
	if (targets->comms.count > TARGET_COMMS)
		return fail(-EINVAL,
			    "--comm takes at most %d names. Use --cgroup, or the whole machine.",
			    TARGET_COMMS);
	/* The kernel keeps 15 bytes of a name, so a longer one is cut alike. */
	vec_each(comm, &targets->comms)
		memcpy(options->comms[options->comm_count++], *comm,
		       strnlen(*comm, COMM_BYTES - 1));
	return 0;
}

static int prepare_cgroup(const char *path, struct load_options *options)
{
	struct cgroup_identity cgroup = { 0 };

	if (path && cgroup_find(path, &cgroup))
		return fail(
			-ENOENT,
			"there is no cgroup %s. /proc/PID/cgroup shows a process's; in a container, mount /sys/fs/cgroup.",
			path);
	options->cgroup_id = cgroup.id;
	options->cgroup_hierarchy = cgroup.hierarchy;
	return 0;
}

int targets_prepare(const struct targets *targets, struct load_options *options)
{
	options->has_target_pids =
		targets->pids.count || targets->comms.count || targets->command_pid;
	options->command_pid = targets->command_pid;
	options->no_children = targets->no_children;
	if (targets->no_children && !options->has_target_pids)
		return fail(-EINVAL, "--no-children needs --pid, --comm or a command.");
	if (access("/proc/self", F_OK))
		return fail(
			-ENOENT,
			"/proc is not mounted for this PID namespace. Run `mount -t proc proc /proc`.");
	return check_pids(targets) ?: check_cpus(&targets->cpus) ?: prepare_comms(targets, options) ?: prepare_cgroup(targets->cgroup, options);
}

/* A thread's id stands for its process. */
static uint32_t process_of(uint32_t pid)
{
	struct proc_status status;

	return proc_read_status(pid, &status) ? pid : status.tgid;
}

static bool is_marked(const struct sampler *sampler, uint32_t pid)
{
	return sampler->target_pids[pid / 64] >> pid % 64 & 1;
}

static void mark_target(struct sampler *sampler, struct following *following, uint32_t pid)
{
	__atomic_fetch_or(&sampler->target_pids[pid / 64], 1ULL << pid % 64, __ATOMIC_RELAXED);
	vec_push(&following->first_pids, pid);
}

/* BPF marks the children of those that are marked, so /proc is read until it shows no other. */
static void mark_descendants(const struct targets *targets, struct sampler *sampler,
			     struct following *following)
{
	bool found = true;

	for (int i = 0; found && i < LISTINGS_OF_DESCENDANTS; i++) {
		lineage all = lineage_read();
		pid_list pids = { 0 };

		found = false;
		vec_each(pid, &targets->pids)
			lineage_add_descendants(&all, process_of(*pid), &pids);
		vec_each(pid, &pids) {
			if (*pid >= PID_LIMIT || is_marked(sampler, *pid))
				continue;
			mark_target(sampler, following, *pid);
			found = true;
		}
		vec_free(&pids);
		vec_free(&all);
	}
}

static int follow_forks(struct sampler_bpf *bpf)
{
	if (!bpf->rodata->options.has_target_pids)
		return 0;
	bpf->links.follow_fork = bpf_program__attach(bpf->progs.follow_fork);
	if (!bpf->links.follow_fork)
		return fail(
			-errno,
			"cannot follow the targets' children: %s. The kernel needs tracepoints for that; --cgroup and the whole machine work without.",
			strerror(errno));
	return 0;
}

int targets_install(const struct targets *targets, struct sampler *sampler,
		    struct following *following)
{
	vec_each(pid, &targets->pids)
		mark_target(sampler, following, process_of(*pid));
	if (targets->command_pid)
		mark_target(sampler, following, targets->command_pid);
	int error = follow_forks(sampler->bpf);

	if (error)
		return error;
	if (targets->pids.count && !targets->no_children)
		mark_descendants(targets, sampler, following);
	vec_each(comm, &targets->comms)
		if (!targets->command_pid)
			warn_of_absent_comm(*comm);
	/* Any process may come to have one of the names. */
	if (targets->comms.count)
		following->first_pids.count = 0;
	if (following->first_pids.count)
		following->announcements.followed = sampler->target_pids;
	following->sampled = sampler->processes;
	return following_start(following);
}

bool targets_are_gone(const struct targets *targets, const struct sampler *sampler)
{
	if (!targets->pids.count || targets->comms.count)
		return false;
	/* The bitmap is half a megabyte. */
	vec_each(pid, &targets->pids)
		if (is_marked(sampler, *pid) && proc_is_running(*pid))
			return false;
	for (uint32_t word = 0; word < PID_LIMIT / 64; word++)
		for (uint64_t bits = sampler->target_pids[word]; bits; bits &= bits - 1)
			if (proc_is_running(word * 64 + __builtin_ctzll(bits)))
				return false;
	return true;
}
