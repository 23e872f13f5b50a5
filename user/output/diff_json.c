#include <math.h>
#include <sys/param.h>

#include "output/diff_output.h"
#include "output/json.h"
#include "util/clock.h"

/* To six places, since a row may have a single sample. */
static json_t *cpu_json(const struct query *query, uint64_t weight, uint64_t per_ns)
{
	if (query->runs.unit != UNIT_CPU_TIME || !per_ns)
		return json_null();
	return json_real(round((double)weight / (double)per_ns * 1e6) / 1e6);
}

static json_t *seconds_json(const struct query *query, uint64_t weight)
{
	return cpu_json(query, weight, NS_PER_SECOND);
}

static json_t *cores_json(const struct query *query, uint64_t weight)
{
	return cpu_json(query, weight, query->runs.duration_ns);
}

static json_t *percent_json(double part, double whole)
{
	return whole ? json_rounded(100 * part / whole) : json_null();
}

static json_t *change_json(const struct diff *diff, const struct cpu_change *cpu)
{
	return json_pack(
		"{so so so}", "cpu_change_percent", percent_json(cpu->new - cpu->old, cpu->old),
		"cpu_noise_percent", percent_json(cpu->noise, cpu->old), "cpu_significant",
		diff->basis == CPU_UNMEASURED ? json_null() : json_boolean(cpu->significant));
}

static json_t *row_json(const struct diff *diff, const struct diff_row *row)
{
	const struct query *old = diff->old->rows, *new = diff->new->rows;
	struct query_group group;

	query_group(row->query, row->index, &group);
	json_t *object = json_group(row->query, &group);

	json_object_update_new(object, json_pack("{so so so so so sb}", "old_samples",
						 json_count(row->old.samples), "new_samples",
						 json_count(row->new.samples), "old_percent",
						 json_rounded(row->old_percent), "new_percent",
						 json_rounded(row->new_percent), "noise_percent",
						 json_rounded(row->noise_percent), "significant",
						 row->significant));
	json_object_set_new(object, "old_cpu_seconds", seconds_json(old, row->old.weight));
	json_object_set_new(object, "new_cpu_seconds", seconds_json(new, row->new.weight));
	json_object_set_new(object, "old_cores", cores_json(old, row->old.weight));
	json_object_set_new(object, "new_cores", cores_json(new, row->new.weight));
	json_object_update_new(object, change_json(diff, &row->cpu));
	return object;
}

static json_t *side_json(const struct diff_side *side)
{
	const struct query *query = side->rows;

	return json_pack(
		"{ss so so so so so so so}", "source", run_totals_source(&query->runs).text,
		"samples", json_count(query->total.samples), "weight",
		json_count(query->total.weight), "lost", json_count(query->runs.lost), "snapshots",
		json_count(side->profiles), "duration_ns", json_count(query->runs.duration_ns),
		"cpu_seconds", seconds_json(query, query->total.weight), "cores",
		cores_json(query, query->total.weight));
}

static json_t *renames_json(const rename_list *renames)
{
	json_t *array = json_array();

	vec_each(rename, renames)
		json_array_append_new(
			array, json_pack("{ss so so}", "key", key_infos[rename->key].name, "old",
					 json_name(rename->old), "new", json_name(rename->new)));
	return array;
}

void diff_write_json(const struct diff *diff, const struct report_options *options, FILE *out)
{
	static const char *const bases[] = {
		[CPU_UNMEASURED] = NULL, [CPU_PER_RUN] = "run", [CPU_PER_SECOND] = "second"
	};
	json_t *document = json_document();

	json_object_update_new(document,
			       json_pack("{ss so so so}", "unit",
					 word_of(&unit_words, diff->old->rows->runs.unit), "old",
					 side_json(diff->old), "new", side_json(diff->new),
					 "cpu_per", json_name(bases[diff->basis])));
	json_object_update_new(document, change_json(diff, &diff->cpu));
	json_object_set_new(document, "renamed", renames_json(&diff->renames));
	json_object_set_new(document, "left_out", left_out_json(&options->left_out));
	json_print_members(document, out);
	fputs(",\n \"rows\": [", out);
	for (size_t i = 0; i < MIN(diff->rows.count, options->top ?: SIZE_MAX); i++) {
		fputs(i ? ",\n  " : "\n  ", out);
		json_write(row_json(diff, &diff->rows.items[i]), out);
	}
	fputs("\n ]}\n", out);
}
