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

static json_t *identity_json(const struct profile *profile, const struct profile_process *process)
{
	return json_pack("{so so so}", "pid", json_count(process->pid), "comm",
			 json_name(profile_text(profile, process->comm)), "host",
			 json_name(profile_text(profile, process->host)));
}

static json_t *one_advice_json(const struct profile *profile, const struct advice *advice)
{
	json_t *object = identity_json(profile, advice->process->process);
	json_t *ranges = json_array(), *types = json_array();

	vec_each(range, &advice->ranges)
		json_array_append_new(ranges, json_pack("[oo]", json_address(range->start),
							json_address(range->end)));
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

static json_t *mapping_json(const struct profile *profile, const struct process_heat *process,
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
			json_array_append_new(mappings, mapping_json(profile, process, mapping));
	json_object_update_new(
		object,
		json_pack("{so ss so so sb so so so so so}", "samples",
			  json_count(process->samples), "verdict", verdict_name(finding->verdict),
			  "reason", json_name(finding->reason), "gain_percent",
			  finding->gain_known ? gain_json(finding->gain) : json_null(),
			  "calibrated", finding->calibrated, "resident_bytes",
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
	json_object_set_new(object, "left_alone_bytes",
			    json_pack("{so so}", "copy_on_write", json_count(finding->cow.bytes),
				      "sparse", json_count(finding->sparse.bytes)));
	return object;
}

json_t *advice_json(const struct advice_report *report)
{
	json_t *document = json_document(), *list = json_array(), *processes = json_array();

	vec_each(advice, &report->advice)
		json_array_append_new(list, one_advice_json(report->heat.profile, advice));
	vec_each(finding, &report->findings)
		json_array_append_new(processes, finding_json(report->heat.profile, finding));
	json_object_set_new(document, "advice", list);
	json_object_set_new(document, "processes", processes);
	return document;
}
