#include "analysis/services.h"

#include <sys/param.h>

#include "util/scope.h"

/* A line of processes that run one executable. Where that is not known, each is its own. */
struct family {
	uint64_t founder_start_ticks;
	uint32_t service, founder_pid;
	name_id boot_id, comm;

	uint64_t samples, first_unix_ns, last_unix_ns;
	uint64_t living_unix_ns; /* the last run that one of it outlived */
	uint64_t page_table_bytes, page_tables_unix_ns;
	bool runs_now; /* any of it */
	bool is_superseded;
};

/* Of the families of one program in one service, the one that started last. */
struct succession {
	uint32_t service;
	name_id comm;

	const struct family *latest;
};

struct roll {
	struct services *services;
	struct table families, successions;
};

static struct family *family_of(struct roll *roll, const struct profile_process *process)
{
	struct service service = { process->host, .name = profile_service(process) };
	struct family key = {
		process->founder_pid ? process->founder_start_ticks : process->start_ticks,
		table_intern(&roll->services->all, &service),
		process->founder_pid ?: process->pid,
		process->boot_id,
		.comm = process->comm,
	};

	return table_put(&roll->families, &key, NULL);
}

static void widen(uint64_t *first_ns, uint64_t *last_ns, const struct profile_process *process)
{
	*first_ns = *last_ns ? MIN(*first_ns, process->first_unix_ns) : process->first_unix_ns;
	*last_ns = MAX(*last_ns, process->last_unix_ns);
}

static void add_to_family(struct family *family, const struct profile_process *process,
			  const struct totals *totals)
{
	family->samples += totals->samples;
	family->runs_now |= process->runs_now;
	if (!process->has_ended)
		family->living_unix_ns = MAX(family->living_unix_ns, process->last_unix_ns);
	widen(&family->first_unix_ns, &family->last_unix_ns, process);
	if (process->family_page_table_bytes &&
	    process->last_unix_ns >= family->page_tables_unix_ns) {
		family->page_table_bytes = process->family_page_table_bytes;
		family->page_tables_unix_ns = process->last_unix_ns;
	}
}

static struct succession *succession_of(struct roll *roll, const struct family *family)
{
	return table_put(&roll->successions,
			 &(struct succession){ family->service, .comm = family->comm }, NULL);
}

static bool started_after(const struct family *one, const struct family *other)
{
	return (compare_numbers(one->first_unix_ns, other->first_unix_ns)
			?: compare_numbers(one->founder_start_ticks, other->founder_start_ticks)) >
	       0;
}

static bool has_ended(const struct family *family)
{
	return family->living_unix_ns < family->last_unix_ns;
}

/* Times are the bounds of runs, so both sides of a restart are in one. So is a stream of jobs. */
static bool supersedes(const struct family *next, const struct family *family)
{
	if (!next || family->runs_now || family->first_unix_ns == family->last_unix_ns ||
	    !started_after(next, family))
		return false;
	if (next->first_unix_ns >= family->last_unix_ns)
		return true;
	return has_ended(family) &&
	       (next->last_unix_ns > family->last_unix_ns ||
		(!has_ended(next) && next->first_unix_ns > family->first_unix_ns));
}

/* A family that may only be idle gives way to no namesake that has hardly run. */
static void find_superseded(struct roll *roll)
{
	table_each(const struct family, family, &roll->families) {
		struct succession *succession = succession_of(roll, family);

		if ((family->samples >= LEAST_JUDGED_SAMPLES || family->runs_now) &&
		    (!succession->latest || started_after(family, succession->latest)))
			succession->latest = family;
	}
	table_each(struct family, family, &roll->families)
		family->is_superseded = supersedes(succession_of(roll, family)->latest, family);
}

static void enrol(struct roll *roll, const struct profile_process *process,
		  struct service_member *member)
{
	const struct family *family = family_of(roll, process);
	struct service *service = table_at(&roll->services->all, family->service);

	if (family->is_superseded) {
		service->superseded_samples += member->totals.samples;
		return;
	}
	member->service = service;
	member->is_current = process->runs_now ||
			     (!process->has_ended && process->last_unix_ns >= family->last_unix_ns);
	service->has_current |= member->is_current;
	service->has_others |= !member->is_current;
	totals_add(&service->totals, &member->totals);
	widen(&service->first_unix_ns, &service->last_unix_ns, process);
}

/* Its processes may differ in their names, and each has the sum for all. */
static void add_page_tables(struct roll *roll)
{
	scoped(table_clear) struct table founders = TABLE(struct family, samples);

	table_each(const struct family, family, &roll->families) {
		struct family key = *family;

		key.comm = 0;
		struct family *latest = table_put(&founders, &key, NULL);

		if (!family->is_superseded && family->page_table_bytes &&
		    family->page_tables_unix_ns >= latest->page_tables_unix_ns) {
			latest->page_table_bytes = family->page_table_bytes;
			latest->page_tables_unix_ns = family->page_tables_unix_ns;
		}
	}
	table_each(const struct family, family, &founders)
		((struct service *)table_at(&roll->services->all, family->service))
			->page_table_bytes += family->page_table_bytes;
}

static uint64_t sampled_ns(const struct profile *profile, const struct service *service)
{
	uint64_t sum_ns = 0;

	/* A profile that was never merged has no bounds, and one run. */
	vec_each(run, &profile->runs)
		if (run->host == service->host && run->start_unix_ns >= service->first_unix_ns &&
		    (!service->last_unix_ns || run->start_unix_ns < service->last_unix_ns))
			sum_ns += run->duration_ns;
	return sum_ns;
}

/* Those that say too little alone, and those whose own memory is gone. */
static void pool_siblings(struct services *services, const struct profile *profile,
			  const struct totals *totals)
{
	scoped_free bool *pooled = mem_alloc(profile->processes.count + 1, sizeof(*pooled));

	for (uint32_t id = 1; id <= profile->processes.count; id++) {
		struct service_member *member = &services->members[id];

		if (!member->service)
			continue;
		const struct profile_process *process = table_at(&profile->processes, id);

		member->is_current |= !member->service->has_current &&
				      process->last_unix_ns == member->service->last_unix_ns;
		pooled[id] = !member->is_current || totals[id].samples < LEAST_JUDGED_SAMPLES;
	}
	scoped_free uint32_t *stand_ins = siblings_stand_ins(profile, totals, pooled);

	for (uint32_t id = 1; id <= profile->processes.count; id++)
		services->members[id].stand_in = services->members[id].service ? stand_ins[id] : 0;
}

void services_init(struct services *services, const struct profile *profile)
{
	struct roll roll = { services, TABLE(struct family, samples),
			     TABLE(struct succession, latest) };
	scoped_free struct totals *totals = totals_by_process(profile);
	uint32_t count = profile->processes.count;

	*services = (struct services){ TABLE(struct service, totals),
				       mem_alloc(count + 1, sizeof(*services->members)) };
	for (uint32_t id = 1; id <= count; id++) {
		const struct profile_process *process = table_at(&profile->processes, id);

		services->members[id].totals = totals[id];
		if (totals[id].samples)
			add_to_family(family_of(&roll, process), process, &totals[id]);
	}
	find_superseded(&roll);
	for (uint32_t id = 1; id <= count; id++)
		if (totals[id].samples)
			enrol(&roll, table_at(&profile->processes, id), &services->members[id]);
	add_page_tables(&roll);
	table_each(struct service, service, &services->all)
		service->duration_ns = sampled_ns(profile, service);
	pool_siblings(services, profile, totals);
	table_clear(&roll.families);
	table_clear(&roll.successions);
}

void services_deinit(struct services *services)
{
	table_clear(&services->all);
	free(services->members);
}
