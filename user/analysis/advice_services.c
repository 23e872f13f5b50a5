/* Adds up what was found of each process into one answer for its service. */
#include <math.h>
#include <sys/param.h>

#include "analysis/advice_parts.h"

static void add_left_alone(struct left_alone *sum, const struct left_alone *more, double part)
{
	/* Siblings have the same memory, but each would add its own copy. */
	sum->bytes = MAX(sum->bytes, more->bytes);
	sum->lazy_free_bytes += more->lazy_free_bytes;
	sum->added_bytes += more->added_bytes;
	sum->share += part * more->share;
	sum->gain += part * more->gain;
}

/* Findings come busiest first. */
static void add_finding(struct service_finding *sum, const struct finding *finding)
{
	const struct process_heat *process = finding->process;
	const struct judgement *more = &finding->is;
	double part = (double)process->weight / fmax((double)process->service->totals.weight, 1);

	if (!sum->busiest) {
		sum->service = process->service;
		sum->busiest = process;
		sum->is.calibrated = more->calibrated;
		sum->is.within_reach_bytes = more->within_reach_bytes;
		sum->is.beyond_reach_bytes = more->beyond_reach_bytes;
		sum->added_known = sum->kernel_memory_known = true;
	}
	sum->has_memory |= process->mappings.count > 0;
	sum->kernel_memory_known &=
		process->run->tells_kernel_work && process->run->unit == UNIT_CPU_TIME;
	vec_each(pid, &process->pids)
		if (process->is_current)
			vec_push(&sum->pids, *pid);
	sum->is.possible += part * more->possible;
	sum->is.advised += part * more->advised;
	sum->is.harm += part * more->harm;
	sum->is.kernel_gain += part * more->kernel_gain;
	sum->is.kernel_memory_share += part * more->kernel_memory_share;
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		sum->is.causes[cause] += part * more->causes[cause];
	add_left_alone(&sum->is.cow, &more->cow, part);
	add_left_alone(&sum->is.sparse, &more->sparse, part);
	add_left_alone(&sum->is.small, &more->small, part);
}

static bool is_used_by(const struct advice *advice, const struct service *service)
{
	for (size_t i = 0; advice->object && i < advice->object->users.count; i++)
		if (advice->object->users.items[i]->service == service)
			return true;
	return advice->process->service == service;
}

/* Advice comes best first. */
static void add_advice(struct service_finding *finding, const advice_list *list)
{
	enum advice_action action =
		finding->is.verdict == VERDICT_PROMOTE ? ADVICE_PROMOTE : ADVICE_DEMOTE;
	uint64_t ended_bytes = 0;

	vec_each(advice, list) {
		if (advice->action != action || advice->target != ADVICE_DATA ||
		    (action == ADVICE_DEMOTE && !advice->is_harm) ||
		    !is_used_by(advice, finding->service))
			continue;
		finding->remedy = finding->remedy ?: str_copy(advice->remedy);
		if (action == ADVICE_DEMOTE)
			continue;
		/* Pooled siblings each have such memory. Those that ended may have taken turns. */
		if (advice->object || advice->pool_added_bytes)
			finding->added_bytes += MAX(advice->memory_bytes, advice->pool_added_bytes);
		else if (advice->process->is_current && finding->service->has_current)
			finding->added_bytes += advice->memory_bytes * advice->process->pids.count;
		else
			ended_bytes = MAX(ended_bytes, advice->memory_bytes);
		finding->added_known &= advice->memory_known;
	}
	finding->added_bytes += ended_bytes;
}

static int compare_pids(const void *left, const void *right)
{
	return compare_numbers(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* A profile has a record for each cgroup and name that a process had. */
static void sort_distinct(pid_list *pids)
{
	size_t count = 0;

	vec_sort(pids, compare_pids);
	vec_each(pid, pids)
		if (!count || pids->items[count - 1] != *pid)
			pids->items[count++] = *pid;
	pids->count = count;
}

static void conclude(struct service_finding *finding, const struct advice_report *report)
{
	const struct service *service = finding->service;
	const struct profile_run *run = finding->busiest->run;
	struct judgement *is = &finding->is;

	sort_distinct(&finding->pids);
	advice_judge(is, run, service->totals.samples);
	if (is->verdict == VERDICT_PROMOTE)
		is->gain = gain_range_of(is->advised, judgement_is_measured(is, run));
	if (is->verdict == VERDICT_PROMOTE || is->verdict == VERDICT_DEMOTE)
		add_advice(finding, &report->advice);
	else if (is->verdict == VERDICT_COPY_ON_WRITE)
		finding->remedy = remedy_before_fork(report->heat.profile, finding->busiest);
	if (run->unit == UNIT_CPU_TIME && service->duration_ns)
		finding->cores = (double)service->totals.weight / (double)service->duration_ns;
}

static double weight_saved(const struct service_finding *finding)
{
	const struct judgement *is = &finding->is;

	return (double)finding->service->totals.weight *
	       (is->verdict == VERDICT_PROMOTE	? is->advised
		: is->verdict == VERDICT_DEMOTE ? is->harm
						: 0) /
	       fmax((double)finding->service->duration_ns, 1);
}

static int compare_services(const void *left, const void *right)
{
	const struct service_finding *a = left, *b = right;

	return compare_numbers(weight_saved(b), weight_saved(a))
		       ?: compare_numbers(b->service->totals.weight, a->service->totals.weight)
		       ?: compare_numbers(a->service, b->service);
}

void advise_services(struct advice_report *report)
{
	const struct table *all = &report->heat.services.all;
	struct service_finding *sums = mem_alloc(all->count + 1, sizeof(*sums));

	vec_each(finding, &report->findings)
		add_finding(&sums[table_id(all, finding->process->service)], finding);
	for (uint32_t id = 1; id <= all->count; id++) {
		if (!sums[id].has_memory) {
			vec_free(&sums[id].pids);
			continue;
		}
		conclude(&sums[id], report);
		vec_push(&report->services, sums[id]);
	}
	vec_sort(&report->services, compare_services);
	free(sums);
}
