#include "agent/memory_watch.h"

#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "process/allowance.h"
#include "process/cgroup.h"
#include "process/procfs.h"
#include "util/scope.h"

enum {
	/* For reading /proc. Beyond it, families keep their last sizes. */
	MS_PER_MINUTE = 30,
	SAVED_MS = 200,
};

/* A stretch of a file, of shared memory or of hugetlb pages. */
struct mapped_object {
	uint64_t device, inode, file_offset;

	uint64_t resident_bytes, huge_bytes;
};

/* Of some processes' own memory. */
struct anonymous_figures {
	uint64_t resident_bytes, huge_bytes;
	uint64_t inherited_bytes; /* shared since a fork */
	uint64_t processes;
};

/* A process, and those of its descendants that run its executable, within one container or unit. */
struct family {
	uint64_t founder_start_ticks;
	uint32_t founder_pid, place;

	/* From the last interval in which any of it was measured. */
	uint64_t interval;
	char *service, *founder_comm;
	struct anonymous_figures measured;
	struct table objects;
	/* Of all its members. */
	uint64_t anonymous_bytes, page_table_bytes;
};

struct memory_watch {
	struct table families;
	uint64_t intervals;
	struct allowance allowance;
	struct names services; /* of `memories` */
	service_memory_list memories;
};

struct memory_watch *memory_watch_create(void)
{
	return mem_new(struct memory_watch, .families = TABLE(struct family, interval),
		       .allowance = allowance_of(MS_PER_MINUTE, SAVED_MS));
}

static void family_deinit(struct family *family)
{
	free(family->service);
	free(family->founder_comm);
	table_clear(&family->objects);
}

void memory_watch_destroy(struct memory_watch *watch)
{
	if (!watch)
		return;
	table_each(struct family, family, &watch->families)
		family_deinit(family);
	table_clear(&watch->families);
	names_clear(&watch->services);
	vec_free(&watch->memories);
	free(watch);
}

/* A hash of its container or unit; 0 if it has none. */
static uint32_t place_of(uint32_t pid)
{
	scoped_free char *cgroup = cgroup_of_process(pid, &(bool){ false });
	scoped_free char *service = service_of_cgroup(cgroup);

	return service ? XXH32(service, strlen(service), 0) : 0;
}

static struct family *family_measured_now(struct memory_watch *watch, const struct profile *profile,
					  const struct profile_process *process)
{
	/* Not the profile's, which is from its first sample: a daemon's parent exits. */
	uint32_t founder_pid = lineage_founder(process->pid);
	struct proc_stat stat = { 0 };

	proc_read_stat(founder_pid, &stat);
	struct family key = { stat.start_ticks, .founder_pid = founder_pid,
			      .place = place_of(process->pid) };
	struct family *family = table_put(&watch->families, &key, NULL);

	if (family->interval != watch->intervals) {
		family_deinit(family);
		family->interval = watch->intervals;
		family->service = str_copy(profile_text(profile, profile_service(process)));
		family->founder_comm = str_copy(stat.comm);
		family->measured = (struct anonymous_figures){ 0 };
		family->objects = TABLE(struct mapped_object, resident_bytes);
	}
	return family;
}

/* Each user has mapped a part of it, and mostly the same part. */
static void add_object(struct table *objects, const struct mapped_object *seen)
{
	struct mapped_object *object = table_put(objects, seen, NULL);

	object->resident_bytes = MAX(object->resident_bytes, seen->resident_bytes);
	object->huge_bytes = MAX(object->huge_bytes, seen->huge_bytes);
}

static void add_objects(struct family *family, const struct process_heat *process)
{
	vec_each(heat, &process->mappings) {
		const struct profile_mapping *mapping = &heat->mapping;
		/* Private copies of a file's pages are anonymous. */
		uint64_t bytes =
			mapping->resident_bytes - MIN(mapping->cow_bytes, mapping->resident_bytes);

		if (mapping->flags & MAPPING_FILE_BACKED)
			add_object(&family->objects,
				   &(struct mapped_object){ mapping->device, mapping->inode,
							    mapping->file_offset, bytes,
							    MIN(mapping->huge_bytes, bytes) });
	}
}

/* By process id. A profile lists all mappings that have huge pages. */
static uint64_t *anonymous_huge_bytes(const struct profile *profile)
{
	uint64_t *bytes = mem_alloc(profile->processes.count + 1, sizeof(*bytes));

	table_each(const struct profile_mapping, mapping, &profile->mappings) {
		const struct profile_process *process =
			table_at(&profile->processes, mapping->process);

		if (process && !(mapping->flags & MAPPING_FILE_BACKED) &&
		    mapping->measured_unix_ns == process->measured_unix_ns)
			bytes[mapping->process] += mapping->huge_bytes;
	}
	return bytes;
}

static void take_measurements(struct memory_watch *watch, const struct heat *heat)
{
	const struct profile *profile = heat->profile;
	scoped_free uint64_t *huge_bytes = anonymous_huge_bytes(profile);
	scoped_free uint32_t *families = mem_alloc(profile->processes.count + 1, sizeof(*families));
	struct proc_status status;

	table_each(const struct profile_process, process, &profile->processes) {
		uint32_t id = table_id(&profile->processes, process);
		const struct service_member *member = &heat->services.members[id];

		if (!process->resident_bytes || process->has_ended || !member->is_current ||
		    proc_read_status(process->pid, &status))
			continue;
		struct family *family = family_measured_now(watch, profile, process);
		struct anonymous_figures *sum = &family->measured;

		sum->resident_bytes += status.anonymous_bytes;
		sum->huge_bytes += MIN(huge_bytes[id], status.anonymous_bytes);
		sum->inherited_bytes += process->cow_bytes;
		sum->processes++;
		families[member->stand_in] = table_id(&watch->families, family);
	}
	vec_each(process, &heat->processes) {
		uint32_t id = families[table_id(&profile->processes, process->process)];

		if (id)
			add_objects(table_at(&watch->families, id), process);
	}
}

/* A new name is the sign of an exec. */
static bool forget_if_ended(void *record, void *context)
{
	struct family *family = record;
	struct proc_stat stat;
	bool has_ended = !proc_is_running(family->founder_pid) ||
			 proc_read_stat(family->founder_pid, &stat) ||
			 stat.start_ticks != family->founder_start_ticks ||
			 !same_text(stat.comm, family->founder_comm);

	(void)context;
	if (has_ended)
		family_deinit(family);
	return has_ended;
}

/* Each is taken to share as much with the others as the measured ones do. That counts once. */
static void read_members(struct family *family, const lineage *all)
{
	pid_list members = lineage_family(all, family->founder_pid);
	uint64_t usual_bytes = family->measured.inherited_bytes / family->measured.processes;
	uint64_t inherited_bytes = 0;
	struct proc_status status;

	family->anonymous_bytes = family->page_table_bytes = 0;
	vec_each(pid, &members) {
		if (place_of(*pid) != family->place || proc_read_status(*pid, &status))
			continue;
		uint64_t inherited = MIN(usual_bytes, status.anonymous_bytes);

		family->anonymous_bytes += status.anonymous_bytes - inherited;
		inherited_bytes = MAX(inherited_bytes, inherited);
		family->page_table_bytes += status.page_table_bytes;
	}
	family->anonymous_bytes += inherited_bytes;
	vec_free(&members);
}

/* The founder may live on elsewhere. `context` is the lineage. */
static bool read_or_forget(void *record, void *context)
{
	struct family *family = record;

	read_members(family, context);
	if (!family->page_table_bytes)
		family_deinit(family);
	return !family->page_table_bytes;
}

static void read_families(struct memory_watch *watch)
{
	if (!watch->families.count || allowance_left_ns(&watch->allowance) <= 0)
		return;
	uint64_t begun = allowance_begin(&watch->allowance);
	lineage all = lineage_read();

	table_remove_if(&watch->families, read_or_forget, &all);
	vec_free(&all);
	allowance_charge(&watch->allowance, begun);
}

static struct service_memory memory_of_service(const struct memory_watch *watch,
					       const char *service)
{
	scoped(table_clear) struct table objects = TABLE(struct mapped_object, resident_bytes);
	struct service_memory sum = { .service = service };

	table_each(const struct family, family, &watch->families) {
		if (!same_text(family->service, service) || !family->page_table_bytes)
			continue;
		/* The members that were not measured are taken to be like those that were. */
		double huge_share = (double)family->measured.huge_bytes /
				    (double)MAX(family->measured.resident_bytes, 1);

		sum.resident_bytes += family->anonymous_bytes;
		sum.huge_bytes += (uint64_t)(huge_share * (double)family->anonymous_bytes + 0.5);
		sum.page_table_bytes += family->page_table_bytes;
		table_each(const struct mapped_object, object, &family->objects)
			add_object(&objects, object);
	}
	table_each(const struct mapped_object, object, &objects) {
		sum.resident_bytes += object->resident_bytes;
		sum.huge_bytes += object->huge_bytes;
	}
	return sum;
}

const service_memory_list *memory_watch_update(struct memory_watch *watch, const struct heat *heat)
{
	watch->intervals++;
	take_measurements(watch, heat);
	table_remove_if(&watch->families, forget_if_ended, NULL);
	read_families(watch);
	names_clear(&watch->services);
	table_each(const struct family, family, &watch->families)
		if (family->service && family->page_table_bytes)
			names_add(&watch->services, family->service);
	watch->memories.count = 0;
	vec_each(service, &watch->services.texts)
		vec_push(&watch->memories, memory_of_service(watch, *service));
	return &watch->memories;
}
