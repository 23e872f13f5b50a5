#include "host/advice_users.h"

#include <string.h>
#include <sys/param.h>

/* Anonymous memory may be recorded under a runtime's name for it, such as "[java heap]". */
static bool has_name_of(const struct area *now, const struct profile *profile,
			const struct profile_mapping *then)
{
	return same_text(area_title(now), profile_text(profile, then->name)) ||
	       (same_text(now->name, "[anon]") &&
		!(then->flags & (MAPPING_SHARED | MAPPING_FILE | MAPPING_HUGETLB)));
}

bool live_range_in(const struct area *now, const struct profile *profile,
		   const struct advice *advice, const struct advice_range *range,
		   struct live_range *part)
{
	const struct profile_mapping *then = &range->mapping->mapping;
	uint64_t region_bytes = advice->process->run->pmd_page_bytes;
	bool has_offsets = advice->object && then->device;

	if (!(now->flags & AREA_EXEC) != !(then->flags & MAPPING_EXEC) ||
	    !has_name_of(now, profile, then))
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
	uint32_t last_pid = 0;

	vec_each(user, &advice->object->users) {
		const struct profile_process *process = (*user)->process;

		if (process->founder_pid && process->founder_pid != last_pid)
			vec_push(&list,
				 { process->founder_pid, process->founder_start_ticks, NULL });
		last_pid = process->founder_pid;
	}
	return list;
}

bool identity_matches(const struct identity *identity, const char *comm, uint64_t start_ticks)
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
		    identity_matches(user, stat.comm, stat.start_ticks))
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

identity_list advice_candidates(const struct heat *heat, const struct advice *advice, uint32_t pid)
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
