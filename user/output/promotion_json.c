#include "output/advice_output.h"
#include "output/json.h"
#include "output/promotion_words.h"
#include "util/scope.h"

static json_t *step_json(const struct promotion *promotion, const struct promotion_step *step)
{
	const char *error = step->error		? promotion_error_text(step->error)
			    : step->split_error ? split_error_text(step->split_error)
						: NULL;

	return json_pack("{so ss so so so so so so so}", "pid",
			 json_count(promotion->targets.items[step->target].pid), "target",
			 advice_target_name(step->kind), "start", json_address(step->start), "end",
			 json_address(step->end), "bytes", json_count(step->end - step->start),
			 "added_bytes", json_count(step->added_bytes), "collapsed_bytes",
			 json_count_if(promotion->applied, step->collapsed_bytes), "split_bytes",
			 json_count_if(promotion->applied, step->split_bytes), "error",
			 json_name(error));
}

static json_t *warnings_json(const struct promotion *promotion,
			     const struct promotion_target *target)
{
	sentence_list warnings = promotion_warnings(promotion, target);
	json_t *array = sentences_json(&warnings);

	vec_free_all(&warnings);
	return array;
}

static json_t *shortage_json(const struct promotion_target *target)
{
	const struct shortage *shortage = &target->shortage;
	scoped_free char *cgroup = promotion_short_cgroup(target);

	if (!shortage->needed_bytes)
		return json_null();
	return json_pack("{so ss so so so}", "cgroup", json_name(cgroup), "limit",
			 shortage->limit.name, "limit_bytes",
			 json_count(shortage->limit.limit_bytes), "room_bytes",
			 json_count(shortage->limit.room_bytes), "needed_bytes",
			 json_count(shortage->needed_bytes));
}

static json_t *target_json(const struct promotion *promotion, const struct promotion_target *target)
{
	const struct process_memory *before = &target->before, *after = &target->after;
	bool read = promotion->applied && !target->refusal;

	return json_pack(
		"{so so so so so so so so so so so}", "pid", json_count(target->pid), "comm",
		json_name(target->comm), "refused", json_name(target->refusal), "huge_bytes_before",
		json_count_if(read, before->huge_bytes), "huge_bytes_after",
		json_count_if(read, after->huge_bytes), "resident_bytes_before",
		json_count_if(read, before->resident_bytes), "resident_bytes_after",
		json_count_if(read, after->resident_bytes), "proportional_bytes_before",
		json_count_if(read, before->proportional_bytes), "proportional_bytes_after",
		json_count_if(read, after->proportional_bytes), "warnings",
		warnings_json(promotion, target), "no_headroom", shortage_json(target));
}

json_t *promotion_json(const struct promotion *promotion)
{
	json_t *document = json_document(), *ranges = json_array(), *processes = json_array();
	json_t *left_out = json_object();
	struct promotion_totals totals = promotion_totals_of(promotion);

	for (int why = SKIP_NONE + 1; why < SKIP_COUNT; why++)
		json_object_set_new(left_out, skip_words[why].member,
				    json_count(promotion->left_out_bytes[why]));
	vec_each(step, &promotion->steps)
		json_array_append_new(ranges, step_json(promotion, step));
	vec_each(target, &promotion->targets)
		json_array_append_new(processes, target_json(promotion, target));
	json_object_update_new(
		document,
		json_pack("{sb sb so so so so so so so so}", "applied", promotion->applied,
			  "sampled", promotion->request.takes_sampled, "bytes",
			  json_count(promotion->bytes), "collapsed_bytes",
			  json_count_if(promotion->applied, totals.collapsed_bytes), "split_bytes",
			  json_count_if(promotion->applied, totals.split_bytes), "huge_again_bytes",
			  json_count_if(promotion->applied, promotion->huge_again_bytes),
			  "added_bytes", json_count(totals.added_bytes), "left_out_bytes", left_out,
			  "ranges", ranges, "processes", processes));
	return document;
}
