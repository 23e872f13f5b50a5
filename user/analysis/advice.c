#include "analysis/advice.h"

#include <math.h>
#include <sys/param.h>

#include "analysis/advice_parts.h"
#include "util/scope.h"

enum {
	NAMED_TYPES = 4,
	NAMED_TYPE_PERCENT = 5,
	ALIKE_HEAT_RATIO = 2,
};

const char *advice_action_name(enum advice_action action)
{
	return action == ADVICE_PROMOTE ? "promote" : "demote";
}

const char *advice_target_name(enum advice_target target)
{
	return target == ADVICE_DATA ? "data" : "code";
}

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[VERDICT_COUNT] = {
		[VERDICT_PROMOTE] = "promote",
		[VERDICT_TOO_FEW_SAMPLES] = "too-few-samples",
		[VERDICT_FAULTS_ONLY] = "faults-only",
		[VERDICT_NO_ADDRESSES] = "no-addresses",
		[VERDICT_ALREADY_HUGE] = "already-huge",
		[VERDICT_SEQUENTIAL] = "sequential",
		[VERDICT_SMALL_WORKING_SET] = "small-working-set",
		[VERDICT_TLB_HITS] = "tlb-hits",
		[VERDICT_SMALL_MAPPINGS] = "small-mappings",
		[VERDICT_SMALL_GAIN] = "small-gain",
		[VERDICT_COPY_ON_WRITE] = "copy-on-write",
		[VERDICT_SPARSE] = "sparse",
		[VERDICT_NO_PAGE_SIZES] = "no-page-sizes",
		[VERDICT_CANNOT_TELL] = "cannot-tell",
		[VERDICT_DEMOTE] = "demote",
	};

	return names[verdict];
}

static void add_pids(pid_list *pids, const struct process_heat *process)
{
	vec_each(pid, &process->pids)
		if (*pid != pids->items[0])
			vec_push(pids, *pid);
}

pid_list advice_pids(const struct advice *advice)
{
	pid_list pids = { 0 };

	vec_push(&pids, advice->process->process->pid);
	add_pids(&pids, advice->process);
	for (size_t i = 0; advice->object && i < advice->object->users.count; i++)
		if (advice->object->users.items[i] != advice->process &&
		    advice->object->users.items[i]->is_current)
			add_pids(&pids, advice->object->users.items[i]);
	return pids;
}

static bool continues(const struct advice_range *before, const struct advice_range *range)
{
	return before->mapping == range->mapping && before->end == range->start &&
	       fmax(before->heat, range->heat) <=
		       ALIKE_HEAT_RATIO * fmin(before->heat, range->heat);
}

static void add_part(struct advice *advice, struct advice_range range, uint64_t start, uint64_t end)
{
	uint64_t region_bytes = advice->process->run->pmd_page_bytes;
	struct advice_range *last = vec_last(&advice->ranges);

	range.start = align_up(MAX(start, range.start), region_bytes);
	range.end = align_down(MIN(end, range.end), region_bytes);
	if (range.start >= range.end)
		return;
	advice->bytes += range.end - range.start;
	if (last && continues(last, &range))
		last->end = range.end;
	else
		vec_push(&advice->ranges, range);
}

uint64_t advice_add_range(struct advice *advice, struct advice_range range, unsigned int states)
{
	page_run_list runs = page_runs_of(range.mapping, range.start, range.end);
	uint64_t bytes_before = advice->bytes;

	vec_each(run, &runs)
		if (states & 1U << run->state)
			add_part(advice, range, run->start, run->end);
	vec_free(&runs);
	return advice->bytes - bytes_before;
}

struct type_heat {
	uint64_t name;
	uint64_t samples;
};

static void name_types(const struct profile *profile, struct advice *advice)
{
	struct table types = TABLE(struct type_heat, samples);
	uint64_t samples = 0, typed = 0;

	vec_each(range, &advice->ranges) {
		struct region_span regions =
			regions_within(range->mapping->data, range->start, range->end);

		vec_each(region, &regions) {
			const struct profile_site *site = table_at(&profile->sites, region->site);
			const struct profile_type *type =
				site ? table_at(&profile->types, site->type) : NULL;
			uint64_t name = type ? type->name : 0;

			samples += region->samples;
			typed += name ? region->samples : 0;
			if (name)
				((struct type_heat *)table_put(&types, &name, NULL))->samples +=
					region->samples;
		}
	}
	/* Else they would pass for the data that matters. */
	while (2 * typed > samples && advice->types.count < NAMED_TYPES) {
		struct type_heat *top = table_at(&types, 1);

		table_each(struct type_heat, type, &types)
			top = type->samples > top->samples ? type : top;
		if (!top->samples || top->samples * 100 < samples * NAMED_TYPE_PERCENT)
			break;
		vec_push(&advice->types, profile_text(profile, top->name));
		top->samples = 0;
	}
	table_clear(&types);
}

void advice_deinit(struct advice *advice)
{
	vec_free(&advice->ranges);
	vec_free(&advice->types);
	free(advice->reason);
	free(advice->remedy);
	vec_free_all(&advice->how);
	vec_free_all(&advice->warnings);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct advice_range *a = left, *b = right;

	return compare_numbers(b->heat, a->heat) ?: compare_numbers(a->start, b->start);
}

static int compare_advice(const void *left, const void *right)
{
	const struct advice *a = left, *b = right;
	double a_saves = a->estimate * (double)advice_users_weight(a);
	double b_saves = b->estimate * (double)advice_users_weight(b);

	return compare_numbers(b_saves, a_saves) ?: compare_numbers(b->bytes, a->bytes);
}

/* All that its verdict rests on: its own, or those of all that share an object with it. */
static uint64_t evidence_of(const struct process_heat *process)
{
	uint64_t samples = process->samples;

	vec_each(mapping, &process->mappings)
		if (mapping->mapping.flags & MAPPING_SHARED)
			samples = MAX(samples, heat_all_samples(process, mapping));
	return samples;
}

/* What several processes can each be told. */
struct topic {
	const void *subject; /* an object; or a service, for the memory of its ended processes */
	name_id comm;
	uint16_t action, target;

	struct advice *given;
};

/* Advice comes busiest first. That of a process that still ran goes before. */
static void drop_repeats(advice_list *list)
{
	scoped(table_clear) struct table topics = TABLE(struct topic, given);
	size_t count = 0;

	vec_each(advice, list) {
		const struct process_heat *process = advice->process;
		struct topic key = { advice->object ?: (const void *)process->service,
				     advice->object ? 0 : process->process->comm, advice->action,
				     .target = advice->target };
		bool is_own = !advice->object && process->is_current;
		struct topic *topic = is_own ? NULL : table_put(&topics, &key, NULL);

		if (!topic || !topic->given) {
			list->items[count] = *advice;
			if (topic)
				topic->given = &list->items[count];
			count++;
		} else if (process->is_current && !topic->given->process->is_current) {
			advice_deinit(topic->given);
			*topic->given = *advice;
		} else {
			advice_deinit(advice);
		}
	}
	list->count = count;
}

static void advise_process(struct advice_report *report, const struct process_heat *process)
{
	const struct profile *profile = report->heat.profile;
	struct finding finding = { .process = process };

	if (unit_tells_cost(process->run->unit) && process->cost > 0) {
		advise_data_promotion(profile, &finding, &report->advice);
		advise_code_promotion(profile, &finding, &report->advice);
		advise_against_harm(profile, &finding, &report->advice);
		if (finding.is.harm <= 0)
			advise_demotion(profile, process, &report->advice);
	}
	advice_judge(&finding.is, process->run, evidence_of(process));
	vec_push(&report->findings, finding);
}

void advice_report_init_from(struct advice_report *report, const struct profile *profile,
			     struct advice_input input)
{
	*report = (struct advice_report){ 0 };
	heat_init(&report->heat, profile);
	vec_each(process, &report->heat.processes)
		advise_process(report, process);
	drop_repeats(&report->advice);
	vec_each(advice, &report->advice) {
		vec_sort(&advice->ranges, compare_ranges);
		if (advice->target == ADVICE_DATA && !advice->is_harm)
			name_types(profile, advice);
		advise_remedies(profile, advice, input);
	}
	vec_sort(&report->advice, compare_advice);
	advise_services(report);
}

void advice_report_deinit(struct advice_report *report)
{
	vec_each(advice, &report->advice)
		advice_deinit(advice);
	vec_free(&report->advice);
	vec_each(finding, &report->findings)
		free(finding->is.reason);
	vec_free(&report->findings);
	vec_each(service, &report->services) {
		vec_free(&service->pids);
		free(service->is.reason);
		free(service->remedy);
	}
	vec_free(&report->services);
	heat_deinit(&report->heat);
}
