#include "output/heading.h"

#include <string.h>

#include "output/json.h"
#include "output/text.h"
#include "util/scope.h"

enum {
	FEW_SAMPLES = 100
};

static const struct {
	const char *title, *meaning;
} units[] = {
	[UNIT_CPU_TIME] = { "Time", "CPU time" },
	[UNIT_ACCESSES] = { "Accesses", "memory accesses" },
	[UNIT_FAULTS] = { "Faults", "page faults (first touches)" },
	[UNIT_EVENTS] = { "Events", "of that event" },
};

const char *unit_title(enum unit unit)
{
	return units[unit].title;
}

const char *unit_meaning(enum unit unit)
{
	return units[unit].meaning;
}

static void print_runs(const struct run_totals *runs, FILE *out)
{
	scoped_free char *cpus = runs->cpus && !runs->several_hosts
					 ? str_format("%u CPU%s, ", runs->cpus, plural(runs->cpus))
					 : str_copy("");
	scoped_free char *note =
		*runs->source_note ? str_format(" (%s)", runs->source_note) : str_copy("");
	scoped_free char *records =
		runs->lost_process_records
			? str_format(", and %s process record%s lost",
				     format_count(runs->lost_process_records).text,
				     plural(runs->lost_process_records))
			: str_copy("");
	uint64_t samples = runs->taken - runs->lost;

	if (runs->snapshots > 1)
		text_paragraph(out, "", "%s snapshots of %s, %s to %s%s.",
			       format_count(runs->snapshots).text,
			       runs->several_hosts ? "several hosts" : runs->host,
			       format_time(runs->first_unix_ns).text,
			       format_time(runs->last_unix_ns).text,
			       runs->is_undated ? ", by the dates of the files" : "");
	text_paragraph(out, "", "%s, %s%s sample%s, %s lost%s. Source: %s%s%s%s, so shares are %s.",
		       format_duration(runs->duration_ns).text, cpus, format_count(samples).text,
		       plural(samples), format_count(runs->lost).text, records,
		       run_totals_source(runs).text, runs->pmu_sources ? " with " : "",
		       run_totals_pmu(runs).text, note, units[runs->unit].meaning);
}

static void print_other_units(const struct query *query, FILE *out)
{
	const struct run_totals *runs = &query->runs;
	uint64_t samples = runs->pmu_taken - runs->pmu_lost;

	if (runs->pmu_sources && query->joins_pmu)
		text_paragraph(
			out, "",
			"Latency, TLB and cache levels are from %s sample%s of the PMU, %s lost.",
			format_count(samples).text, plural(samples),
			format_count(runs->pmu_lost).text);
	if (query_has_stores_apart(query))
		text_paragraph(
			out, "",
			"Shares are of loads alone, as stores are counted at another rate. --where op=store shows those.");
}

static void print_losses(const struct run_totals *runs, FILE *out)
{
	static const char *const cures[LOSS_COUNT] = {
		[LOSS_MAP_FULL] = "the count map was full. Raise --map-entries",
		[LOSS_MAP_BUSY] = "the count map was busy. Sample less often",
		[LOSS_RING_FULL] = "a buffer overflowed. Sample less often",
	};

	for (enum loss reason = 0; reason < LOSS_COUNT; reason++) {
		double percent = percent_of(runs->lost_by_reason[reason], runs->taken);

		if (percent >= 1)
			text_print(out, STYLE_WARM, "%s of the samples were lost: %s.\n",
				   format_percent(percent).text, cures[reason]);
	}
	if (runs->lost_process_records)
		text_print(
			out, STYLE_WARM,
			"Processes or mappings came too fast to follow, so some samples may lack names and types.\n");
}

static void print_filter(const struct query *query, FILE *out)
{
	struct suggestion near = query->near_miss;
	const char *lead = "Where";

	vec_each(condition, &query->filter->conditions) {
		text_print(out, STYLE_PLAIN, "%s %s%s%s", lead, key_infos[condition->key].name,
			   condition->negated ? "!=" : "=", condition->text);
		lead = " and";
	}
	if (query->total.samples)
		fprintf(out, ": %s sample%s. Shares are of those.\n",
			format_count(query->total.samples).text, plural(query->total.samples));
	else
		text_print(out, STYLE_PLAIN,
			   ": no samples.%s `--sort %s` lists the values that occur.\n",
			   near.best && strcmp(near.best, near.typed) != 0 ? suggestion_hint(&near)
									   : "",
			   key_infos[query->filter->conditions.items[0].key].name);
}

void heading_print_caveats(const struct query *query, FILE *out)
{
	const struct run_totals *runs = &query->runs;
	uint64_t samples = query->total.samples;

	print_other_units(query, out);
	print_losses(runs, out);
	if (query->filter && query->filter->conditions.count && runs->taken)
		print_filter(query, out);
	else if (!samples && !runs->lost)
		text_paragraph(
			out, "",
			"No samples: the target %s. Record for longer, or while it is under load.",
			runs->unit == UNIT_FAULTS ? "touched no new page"
						  : "was idle, or ended too soon");
	if (samples && samples < FEW_SAMPLES && runs->unit != UNIT_FAULTS)
		text_print(
			out, STYLE_WARM,
			"With so few samples the shares are rough. Record for longer, or sample more often.\n");
}

void heading_print(const struct query *query, FILE *out)
{
	print_runs(&query->runs, out);
	heading_print_caveats(query, out);
}

static json_t *stats_json(const struct run_totals *runs)
{
	json_t *reasons = json_object();

	for (enum loss reason = 0; reason < LOSS_COUNT; reason++)
		if (runs->lost_by_reason[reason])
			json_object_set_new(reasons, word_of(&loss_words, reason),
					    json_count(runs->lost_by_reason[reason]));
	return json_pack("{so so so so so so}", "taken", json_count(runs->taken), "in_bpf",
			 json_count(runs->in_bpf), "lost_by_reason", reasons,
			 "lost_process_records", json_count(runs->lost_process_records),
			 "own_cpu_ns", json_count_if(runs->own_cpu_ns, runs->own_cpu_ns),
			 "own_peak_bytes",
			 json_count_if(runs->own_peak_bytes, runs->own_peak_bytes));
}

static json_t *pmu_json(const struct run_totals *runs)
{
	if (!runs->pmu_sources)
		return json_null();
	return json_pack("{ss so so}", "source", run_totals_pmu(runs).text, "samples",
			 json_count(runs->pmu_taken - runs->pmu_lost), "lost",
			 json_count(runs->pmu_lost));
}

json_t *heading_json(const struct query *query)
{
	const struct run_totals *runs = &query->runs;
	json_t *document = json_document();

	json_object_set_new(document, "source", json_name(run_totals_source(runs).text));
	json_object_set_new(document, "source_note",
			    json_name(*runs->source_note ? runs->source_note : NULL));
	json_object_set_new(document, "pmu", pmu_json(runs));
	json_object_set_new(document, "unit", json_name(word_of(&unit_words, runs->unit)));
	json_object_set_new(document, "start", json_name(format_time(runs->first_unix_ns).text));
	json_object_set_new(document, "end", json_name(format_time(runs->last_unix_ns).text));
	json_object_set_new(document, "duration_ns", json_count(runs->duration_ns));
	json_object_set_new(document, "snapshots", json_count(runs->snapshots));
	json_object_set_new(document, "samples", json_count(query->total.samples));
	json_object_set_new(document, "weight", json_count(query->total.weight));
	json_object_set_new(document, "lost", json_count(runs->lost));
	json_object_set_new(document, "stats", stats_json(runs));
	return document;
}
