#include "host/promotion_targets.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "host/promotion_rules.h"
#include "util/scope.h"

struct identity {
	uint32_t pid;
	uint64_t start_ticks;
	const char *comm; /* NULL where any will do */
};

typedef VEC(struct identity) identity_list;

/* How well a process serves to act through. */
enum fitness {
	HAS_ENDED,
	IS_REFUSED,
	LACKS_THE_MEMORY,
	CANNOT_COLLAPSE,
	FITS,
};

bool live_range_in(const struct area *now, const struct profile *profile,
		   const struct advice *advice, const struct advice_range *range,
		   struct live_range *part)
{
	const struct profile_mapping *then = &range->mapping->mapping;
	uint64_t region_bytes = advice->process->run->pmd_page_bytes;
	bool has_offsets = advice->object && then->device;

	if (!(now->flags & AREA_EXEC) != !(then->flags & MAPPING_EXEC) ||
	    strcmp(area_title(now), profile_text(profile, then->name) ?: "") != 0)
		return false;
	/* Names of segments repeat. A file's is enough, and an overlay may give it two devices. */
	if (has_offsets && then->flags & MAPPING_SHARED &&
	    (now->device != then->device || now->inode != then->inode))
		return false;
	/* The advised offsets may lie before the start of this mapping, and so before address 0. */
	int64_t distance =
		has_offsets
			? (int64_t)(now->start - now->file_offset - then->start + then->file_offset)
			: 0;
	int64_t start = MAX((int64_t)(range->start + distance), (int64_t)now->start);
	int64_t end = MIN((int64_t)(range->end + distance), (int64_t)now->end);

	*part = (struct live_range){ align_up(start, region_bytes), align_down(end, region_bytes),
				     distance };
	return start < end && part->start < part->end;
}

static bool holds_any(const struct area *now, const struct profile *profile,
		      const struct advice *advice)
{
	struct live_range part;

	vec_each(range, &advice->ranges)
		if (live_range_in(now, profile, advice, range, &part))
			return true;
	return false;
}

static struct identity identity_of(const struct profile *profile,
				   const struct profile_process *process)
{
	return (struct identity){ process->pid, process->start_ticks,
				  profile_text(profile, process->comm) ?: "" };
}

static void add_siblings(identity_list *list, const struct heat *heat,
			 const struct process_heat *pool)
{
	const struct table *processes = &heat->profile->processes;

	vec_push(list, identity_of(heat->profile, pool->process));
	for (uint32_t id = 1; pool->is_pooled && id <= processes->count; id++)
		if (table_at(processes, id) != pool->process &&
		    table_at(processes, heat->services.members[id].stand_in) == pool->process)
			vec_push(list, identity_of(heat->profile, table_at(processes, id)));
}

/* A server's first process holds its segments, though it may never get a sample. */
static identity_list users_of(const struct heat *heat, const struct advice *advice)
{
	identity_list list = { 0 };

	if (!advice->object) {
		add_siblings(&list, heat, advice->process);
		return list;
	}
	vec_each(user, &advice->object->users)
		add_siblings(&list, heat, *user);
	vec_each(user, &advice->object->users) {
		const struct profile_process *process = (*user)->process;

		if (process->founder_pid && process->founder_pid != vec_last(&list)->pid)
			vec_push(&list,
				 { process->founder_pid, process->founder_start_ticks, NULL });
	}
	return list;
}

static bool is_the_same(const struct identity *identity, const char *comm, uint64_t start_ticks)
{
	return start_ticks == identity->start_ticks &&
	       (!identity->comm || strcmp(comm, identity->comm) == 0);
}

void advice_add_live_pids(const struct advice_report *report, const struct advice *advice,
			  pid_list *pids)
{
	identity_list users = users_of(&report->heat, advice);
	struct proc_stat stat;

	vec_each(user, &users)
		if (proc_is_running(user->pid) && !proc_read_stat(user->pid, &stat) &&
		    is_the_same(user, stat.comm, stat.start_ticks))
			vec_push(pids, user->pid);
	vec_free(&users);
}

struct search {
	const struct memory_object *object;
	bool found;
};

static void look_for_object(void *context, const struct proc_mapping *seen)
{
	struct search *search = context;

	search->found |= seen->area.flags & AREA_SHARED &&
			 seen->area.device == search->object->device &&
			 seen->area.inode == search->object->inode;
}

static bool maps_now(uint32_t pid, const struct memory_object *object)
{
	struct search search = { object, false };

	return object && !proc_each_mapping(pid, false, look_for_object, &search) && search.found;
}

bool advice_concerns(const struct advice_report *report, const struct advice *advice, uint32_t pid)
{
	identity_list users = users_of(&report->heat, advice);
	bool found = false;

	vec_each(user, &users)
		found |= user->pid == pid;
	vec_free(&users);
	return found || maps_now(pid, advice->object);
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
	scoped_free char *contents = str_format("/proc/%u/mem", tid);
	struct proc_status status;

	target->pagemap_fd = open(path, O_RDONLY | O_CLOEXEC);
	if (target->pagemap_fd < 0)
		return -errno;
	if (opens_contents)
		target->memory_fd = open(contents, O_RDONLY | O_CLOEXEC);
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
	if (!is_the_same(identity, stat.comm, stat.start_ticks))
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
		    is_the_same(identity, known->comm, known->start_ticks))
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

/* With --pid, that process is asked first for a memory object, and alone for its own memory. */
static identity_list candidates_of(const struct heat *heat, const struct advice *advice,
				   uint32_t pid)
{
	identity_list users = users_of(heat, advice), list = { 0 };
	struct proc_stat stat;

	if (pid && maps_now(pid, advice->object) && !proc_read_stat(pid, &stat))
		vec_push(&list, { pid, stat.start_ticks, NULL });
	vec_each(user, &users)
		if (!pid || advice->object || user->pid == pid)
			vec_push(&list, *user);
	vec_free(&users);
	return list;
}

target_list targets_of(struct promotion *promotion, const struct advice_report *report,
		       const struct advice *advice, bool spares_refusal)
{
	identity_list candidates = candidates_of(&report->heat, advice, promotion->request.pid);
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
