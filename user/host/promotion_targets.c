#include "host/promotion_targets.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "host/advice_users.h"
#include "host/promotion_rules.h"
#include "util/scope.h"

/* How well a process serves to act through. */
enum fitness {
	HAS_ENDED,
	IS_REFUSED,
	LACKS_THE_MEMORY,
	CANNOT_COLLAPSE,
	FITS,
};

static bool holds_any(const struct area *now, const struct profile *profile,
		      const struct advice *advice)
{
	struct live_range part;

	vec_each(range, &advice->ranges)
		if (live_range_in(now, profile, advice, range, &part))
			return true;
	return false;
}

static void keep_mapping(void *context, const struct proc_mapping *seen)
{
	struct promotion_target *target = context;
	struct live_mapping mapping = { .seen = *seen };

	mapping.seen.area.name = str_copy(seen->area.name);
	vec_push(&target->mappings, mapping);
}

static int read_memory(struct promotion_target *target, bool opens_contents)
{
	uint32_t tid = proc_live_thread(target->pid);
	scoped_free char *path = str_format("/proc/%u/pagemap", tid);
	struct proc_status status;

	target->pagemap_fd = open(path, O_RDONLY | O_CLOEXEC);
	if (target->pagemap_fd < 0)
		return -errno;
	if (opens_contents)
		target->memory_fd = proc_open_memory(tid);
	target->before = memory_of_process(target->pid);
	target->thp_disabled = !proc_read_status(tid, &status) && status.thp_disabled == ANSWER_YES;
	return proc_each_mapping(target->pid, true, keep_mapping, target);
}

/* The pidfd is opened first: if the start time then agrees, it is of that very process. */
static char *refusal_of(const struct identity *identity, struct promotion_target *target,
			enum promotion_action action)
{
	struct proc_stat stat;
	int error;

	target->pidfd = (int)syscall(SYS_pidfd_open, target->pid, 0);
	if (target->pidfd < 0 && errno != ESRCH && errno != EINVAL && errno != ENOENT)
		return str_format("cannot open it: %s", strerror(errno));
	target->has_ended = true;
	if (target->pidfd < 0 || !proc_is_running(target->pid) ||
	    proc_read_stat(target->pid, &stat))
		return str_copy("it has ended; record the running process again");
	if (!identity_matches(identity, stat.comm, stat.start_ticks))
		return str_format("that pid is now another process (%s); record again", stat.comm);
	target->has_ended = false;
	memcpy(target->comm, stat.comm, sizeof(target->comm));
	error = read_memory(target, action == ACTION_TRIAL);
	if (error)
		return str_format("cannot read its mappings and pages: %s; run this with sudo",
				  strerror(-error));
	if (!action_only_splits(action))
		error = memory_cgroup_init(&target->cgroup, target->pid)
				?: memory_limits(&target->cgroup, &target->limits);
	if (error)
		return str_format(
			"its memory limit is not known, as its cgroup cannot be read (%s); run this on the host, or mount the host's /sys/fs/cgroup here",
			strerror(-error));
	return NULL;
}

/* A profile has a record for each cgroup that a process was in, and it may grow only once. */
static size_t find_target(struct promotion *promotion, const struct identity *identity,
			  const struct advice *advice)
{
	struct promotion_target target = { identity->pid, .start_ticks = identity->start_ticks,
					   advice->process->run->pmd_page_bytes, .pagemap_fd = -1,
					   .memory_fd = -1 };

	vec_each(known, &promotion->targets)
		if (known->pid == identity->pid &&
		    identity_matches(identity, known->comm, known->start_ticks))
			return known - promotion->targets.items;
	snprintf(target.comm, sizeof(target.comm), "%s", identity->comm ?: "");
	target.refusal = refusal_of(identity, &target, promotion->request.action);
	vec_push(&promotion->targets, target);
	return promotion->targets.count - 1;
}

static enum fitness fitness_of(const struct promotion_target *target, const struct profile *profile,
			       const struct advice *advice)
{
	enum fitness best = LACKS_THE_MEMORY;

	if (target->refusal)
		return target->has_ended ? HAS_ENDED : IS_REFUSED;
	vec_each(mapping, &target->mappings)
		if (holds_any(&mapping->seen.area, profile, advice))
			best = MAX(best, promotion_judge_mapping(target, mapping) ? CANNOT_COLLAPSE
										  : FITS);
	return best;
}

target_list targets_of(struct promotion *promotion, const struct advice_report *report,
		       const struct advice *advice, bool spares_refusal)
{
	identity_list candidates = advice_candidates(&report->heat, advice, promotion->request.pid);
	/* A sibling that cannot be read is reported, where another user of an object would do. */
	enum fitness enough = !advice->object && !spares_refusal ? IS_REFUSED
			      : spares_refusal			 ? LACKS_THE_MEMORY
								 : FITS;
	const struct identity *best = candidates.items;
	enum fitness best_fitness = HAS_ENDED;
	target_list targets = { 0 };

	vec_each(candidate, &candidates) {
		size_t known = promotion->targets.count;
		size_t index = find_target(promotion, candidate, advice);
		enum fitness fitness =
			fitness_of(&promotion->targets.items[index], report->heat.profile, advice);

		if (fitness >= enough)
			vec_push(&targets, index);
		else if (index == known)
			target_deinit(&promotion->targets.items[--promotion->targets.count]);
		if (targets.count && advice->object)
			break;
		best = fitness > best_fitness ? candidate : best;
		best_fitness = MAX(fitness, best_fitness);
	}
	if (!targets.count && !spares_refusal && best)
		vec_push(&targets, find_target(promotion, best, advice));
	vec_each(index, &targets)
		vec_push(&promotion->targets.items[*index].advice, advice);
	vec_free(&candidates);
	return targets;
}

int target_madvise(const struct promotion_target *target, uint64_t start, uint64_t bytes,
		   int advice)
{
	struct {
		uint64_t start, bytes;
	} range = { start, bytes }; /* an iovec of another process */

	return syscall(SYS_process_madvise, target->pidfd, &range, 1, advice, 0) < 0 ? -errno : 0;
}

void target_deinit(struct promotion_target *target)
{
	fd_drop(&target->pidfd);
	fd_drop(&target->pagemap_fd);
	fd_drop(&target->memory_fd);
	memory_cgroup_deinit(&target->cgroup);
	free(target->refusal);
	vec_each(mapping, &target->mappings) {
		free((char *)mapping->seen.area.name);
		if (mapping->segment_fd > 0)
			close(mapping->segment_fd);
	}
	vec_free(&target->mappings);
	vec_free(&target->limits);
	vec_free(&target->advice);
}
