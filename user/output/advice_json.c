#include "output/advice_output.h"
#include "output/json.h"
#include "util/units.h"

enum {
	STRIP_CELLS = 64
};

static json_t *gain_json(struct gain_range gain)
{
	return json_pack("[ii]", gain.low, gain.high);
}

static json_t *percent_json(uint64_t part, uint64_t whole)
{
	return whole ? json_rounded(percent_of(part, whole)) : json_null();
}

json_t *sentences_json(const sentence_list *sentences)
{
	json_t *array = json_array();

	vec_each(sentence, sentences)
		json_array_append_new(array, json_name(*sentence));
	return array;
}

static json_t *pids_json(const uint32_t *pids, size_t count)
{
	json_t *array = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(array, json_count(pids[i]));
	return array;
}

static json_t *identity_json(const struct profile *profile, const struct profile_process *process)
{
	return json_pack("{so so so so}", "service",
			 json_name(profile_text(profile, profile_service(process))), "pid",
			 json_count(process->pid), "comm",
			 json_name(profile_text(profile, process->comm)), "host",
			 json_name(profile_text(profile, process->host)));
}

static json_t *one_advice_json(const struct profile *profile, const struct advice *advice)
{
	json_t *object = identity_json(profile, advice->process->process);
	json_t *ranges = json_array(), *types = json_array(), *steps = json_array();
	pid_list pids = advice_pids(advice);
	const struct profile_mapping *mapping = &advice->ranges.items[0].mapping->mapping;

	json_object_update_new(
		object,
		json_pack("{so so so so}", "pids", pids_json(pids.items, pids.count), "object",
			  json_name(advice->object ? profile_text(profile, mapping->name) : NULL),
			  "kernel_percent", json_rounded(100 * advice->kernel_share), "switch",
			  json_name(advice->remedy)));
	vec_free(&pids);
	vec_each(range, &advice->ranges)
		json_array_append_new(ranges, json_pack("[oo]", json_address(range->start),
							json_address(range->end)));
	vec_each(sentence, &advice->how)
		json_array_append_new(steps, command_sentence_json(*sentence));
	vec_each(type, &advice->types)
		json_array_append_new(types, json_name(*type));
	json_object_update_new(
		object,
		json_pack("{ss ss so so so so so sb so so so so}", "action",
			  advice_action_name(advice->action), "target",
			  advice_target_name(advice->target), "bytes", json_count(advice->bytes),
			  "ranges", ranges, "types", types, "percent",
			  json_rounded(100 * advice->share), "gain_percent",
			  gain_json(advice->gain), "calibrated", advice->calibrated,
			  advice->action == ADVICE_PROMOTE ? "added_bytes" : "reclaimable_bytes",
			  json_count_if(advice->memory_known, advice->memory_bytes), "reason",
			  json_name(advice->reason), "how", sentences_json(&advice->how),
			  "warnings", sentences_json(&advice->warnings)));
	json_object_set_new(object, "steps", steps);
	return object;
}

static json_t *strip_json(const struct process_heat *process, const struct mapping_heat *mapping)
{
	struct heat_cell cells[STRIP_CELLS];
	size_t count = heat_strip(process, mapping, cells, STRIP_CELLS);
	json_t *strip = json_array();

	for (const struct heat_cell *cell = cells; cell < cells + count; cell++)
		json_array_append_new(
			strip,
			json_pack("{so so so so so so}", "start", json_address(cell->start),
				  "bytes", json_count(cell->end - cell->start), "samples",
				  json_count(cell->samples), "huge_samples",
				  json_count(cell->huge_samples), "resident_bytes",
				  json_count_if(cell->measured, cell->resident_bytes), "huge_bytes",
				  json_count_if(cell->measured, cell->huge_bytes)));
	return strip;
}

static const char *madvise_name(uint32_t flags)
{
	if (flags & MAPPING_MADV_HUGEPAGE)
		return "hugepage";
	if (flags & MAPPING_MADV_NOHUGEPAGE)
		return "nohugepage";
	return flags & MAPPING_MEASURED ? "none" : NULL;
}

json_t *advice_mapping_json(const struct profile *profile, const struct process_heat *process,
			    const struct mapping_heat *heat)
{
	const struct profile_mapping *mapping = &heat->mapping;
	bool measured = mapping->flags & MAPPING_MEASURED;

	return json_pack("{so so so ss so so so so so so}", "name",
			 json_name(profile_text(profile, mapping->name)), "start",
			 json_address(mapping->start), "end", json_address(mapping->end), "target",
			 advice_target_name(heat->code.count ? ADVICE_CODE : ADVICE_DATA),
			 "resident_bytes", json_count_if(measured, mapping->resident_bytes),
			 "huge_bytes", json_count_if(measured, mapping->huge_bytes), "hugetlb",
			 json_boolean(mapping->flags & MAPPING_HUGETLB), "thp_eligible",
			 measured ? json_boolean(mapping->flags & MAPPING_THP_ELIGIBLE)
				  : json_null(),
			 "madvise", json_name(madvise_name(mapping->flags)), "heat",
			 strip_json(process, heat));
}

static json_t *thp_json(const struct profile *profile, const struct process_heat *process)
{
	uint8_t disabled = process->process->thp_disabled;

	return json_pack("{so so so so}", "enabled",
			 json_name(profile_text(profile, process->run->thp_enabled)), "defrag",
			 json_name(profile_text(profile, process->run->thp_defrag)),
			 "shmem_enabled", json_name(profile_text(profile, process->run->thp_shmem)),
			 "disabled_by_process",
			 disabled ? json_boolean(disabled == ANSWER_YES) : json_null());
}

static json_t *finding_json(const struct profile *profile, const struct finding *finding)
{
	const struct process_heat *process = finding->process;
	json_t *object = identity_json(profile, process->process), *mappings = json_array();

	vec_each(mapping, &process->mappings)
		if (heat_is_notable(process, mapping))
			json_array_append_new(mappings,
					      advice_mapping_json(profile, process, mapping));
	json_object_update_new(
		object,
		json_pack("{so ss so so sb so so so so so}", "samples",
			  json_count(process->samples), "verdict",
			  verdict_name(finding->is.verdict), "reason",
			  json_name(finding->is.reason), "gain_percent",
			  finding->is.gain_known ? gain_json(finding->is.gain) : json_null(),
			  "calibrated", finding->is.calibrated, "resident_bytes",
			  json_count_if(process->process->resident_bytes,
					process->process->resident_bytes),
			  "huge_access_percent",
			  percent_json(process->huge_samples, process->sized_samples),
			  "huge_memory_percent",
			  percent_json(process->process->huge_bytes,
				       process->process->resident_bytes),
			  "thp", thp_json(profile, process), "mappings", mappings));
	if (heat_figures_lead_ns(process))
		json_object_set_new(
			object, "measured_at",
			json_name(format_time(process->process->measured_unix_ns).text));
	json_object_set_new(object, "pids", pids_json(process->pids.items, process->pids.count));
	json_object_set_new(object, "left_alone_bytes",
			    json_pack("{so so so}", "copy_on_write",
				      json_count(finding->is.cow.bytes), "sparse",
				      json_count(finding->is.sparse.bytes), "small_mappings",
				      json_count(finding->is.small.bytes)));
	return object;
}

static json_t *cores_json(const struct service_finding *finding)
{
	struct gain_range gain = finding->is.gain;

	if (!finding->is.gain_known || finding->cores <= 0)
		return json_null();
	return json_pack("[oo]", json_rounded(finding->cores * gain.low / 100),
			 json_rounded(finding->cores * gain.high / 100));
}

static json_t *thp_counts_json(const struct profile *profile, const struct process_heat *process)
{
	struct thp_counts counts;

	if (!heat_thp_counts(profile, process, &counts))
		return json_null();
	return json_pack("{so so so so}", "faults", json_count(counts.faults), "fallbacks",
			 json_count(counts.fallbacks), "splits", json_count(counts.splits),
			 "compaction_stalls", json_count(counts.compaction_stalls));
}

static json_t *service_json(const struct profile *profile, const struct service_finding *found)
{
	const struct service *service = found->service;

	return json_pack(
		"{so so so so so ss so so so so so so so so so so}", "service",
		json_name(profile_text(profile, service->name)), "host",
		json_name(profile_text(profile, service->host)), "pids",
		pids_json(found->pids.items, found->pids.count), "samples",
		json_count(service->totals.samples), "superseded_samples",
		json_count(service->superseded_samples), "verdict", verdict_name(found->is.verdict),
		"reason", json_name(found->is.reason), "gain_percent",
		found->is.gain_known ? gain_json(found->is.gain) : json_null(), "cores",
		found->cores > 0 ? json_rounded(found->cores) : json_null(), "cores_saved",
		cores_json(found), "added_bytes",
		json_count_if(found->added_known, found->added_bytes), "page_table_bytes",
		json_count_if(service->page_table_bytes, service->page_table_bytes),
		"kernel_memory_percent",
		found->kernel_memory_known ? json_rounded(100 * found->is.kernel_memory_share)
					   : json_null(),
		"unjudged_percent", json_rounded(100 * unjudged_share(&found->is)), "switch",
		json_name(found->remedy), "machine_thp", thp_counts_json(profile, found->busiest));
}

json_t *advice_json(const struct advice_report *report)
{
	json_t *document = json_document(), *list = json_array(), *processes = json_array();
	json_t *services = json_array();

	vec_each(advice, &report->advice)
		json_array_append_new(list, one_advice_json(report->heat.profile, advice));
	vec_each(finding, &report->findings)
		json_array_append_new(processes, finding_json(report->heat.profile, finding));
	vec_each(service, &report->services)
		json_array_append_new(services, service_json(report->heat.profile, service));
	json_object_set_new(document, "services", services);
	json_object_set_new(document, "advice", list);
	json_object_set_new(document, "processes", processes);
	return document;
}
