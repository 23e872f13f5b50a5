#include "output/prometheus_services.h"

#include <inttypes.h>

#include "output/prometheus_text.h"
#include "profile/query.h"
#include "util/scope.h"

enum {
	ACTIONS = ADVICE_DEMOTE + 1,
	BOUNDS = 2, /* low and high */
};

enum memory_figure {
	FIGURE_RESIDENT,
	FIGURE_HUGE,
	FIGURE_PAGE_TABLES,
	FIGURE_COUNT,
};

struct service_verdict {
	const char *name; /* NULL if there is none */
	bool has_gain;
	int gain_percent[ACTIONS][BOUNDS];
};

/* Of the last interval alone. */
struct service_gauges {
	struct service_verdict verdict;
	bool has_memory;
	uint64_t bytes[FIGURE_COUNT];
};

struct service_series {
	char *name;	 /* a label's value */
	uint64_t recent; /* weight that fades: the heaviest keep their series */
	uint64_t idle_intervals;
	uint64_t time_ns[KERNEL_WORK_COUNT];
	uint64_t gain_ns[ACTIONS][BOUNDS];
	bool was_judged;
	struct service_verdict judged; /* the last on enough samples */
	uint64_t judged_intervals_ago;
	struct service_gauges now;
};

void service_metrics_deinit(struct service_metrics *metrics)
{
	vec_each(series, &metrics->named)
		free(series->name);
	vec_free(&metrics->named);
}

static struct service_series *find(const struct service_metrics *metrics, const char *service)
{
	scoped_free char *name = prometheus_label_value(service);

	vec_each(series, &metrics->named)
		if (same_text(series->name, name))
			return series;
	return NULL;
}

static void end_series(struct service_metrics *metrics, struct service_series *series)
{
	free(series->name);
	*series = metrics->named.items[--metrics->named.count];
}

static void begin_interval(struct service_metrics *metrics)
{
	for (size_t i = metrics->named.count; i--;) {
		struct service_series *series = &metrics->named.items[i];

		series->recent -= series->recent / 8;
		series->now = (struct service_gauges){ 0 };
		if (++series->judged_intervals_ago > IDLE_INTERVALS)
			series->judged = (struct service_verdict){ 0 };
		if (++series->idle_intervals >= IDLE_INTERVALS)
			end_series(metrics, series);
	}
}

/* With no room, it takes the place of a lighter one, if there is any. */
static void admit(struct service_metrics *metrics, const char *service, uint64_t weight)
{
	struct service_series *lightest = metrics->named.items;

	if (!service || !*service || same_text(service, QUERY_OTHER))
		return;
	if (metrics->named.count == metrics->most_services) {
		vec_each(series, &metrics->named)
			lightest = series->recent < lightest->recent ? series : lightest;
		if (!lightest || lightest->recent >= weight)
			return;
		end_series(metrics, lightest);
	}
	vec_push(&metrics->named, { .name = prometheus_label_value(service), .recent = weight });
}

static void add_time(struct service_metrics *metrics, const struct profile *profile)
{
	scoped_query *works = query_create(KEYS(KEY_SERVICE, KEY_KERNEL_WORK), NULL);

	query_add(works, profile);
	query_sort(works, ORDER_WEIGHT);
	scoped_query *services = query_regroup(works, KEYS(KEY_SERVICE));

	/* These first, or one that lost its place could get another, and its counters fall. */
	query_each(group, services) {
		struct service_series *series = find(metrics, group.values[KEY_SERVICE].text);

		if (series) {
			series->recent += group.totals.weight;
			series->idle_intervals = 0;
		}
	}
	query_each(group, services)
		if (!find(metrics, group.values[KEY_SERVICE].text))
			admit(metrics, group.values[KEY_SERVICE].text, group.totals.weight);
	query_each(group, works) {
		struct service_series *series = find(metrics, group.values[KEY_SERVICE].text);
		uint64_t *time_ns = series ? series->time_ns : metrics->other_ns;

		time_ns[group.values[KEY_KERNEL_WORK].number] += group.totals.weight;
	}
	metrics->has_time = works->runs.unit == UNIT_CPU_TIME;
}

/* What is not advised gains 0, so that an average over time counts those intervals too. */
static void add_gain(struct service_series *series, const struct service_finding *finding)
{
	const struct judgement *is = &finding->is;
	enum advice_action action = is->verdict == VERDICT_DEMOTE ? ADVICE_DEMOTE : ADVICE_PROMOTE;
	const int percents[BOUNDS] = { is->gain.low, is->gain.high };

	series->judged =
		(struct service_verdict){ verdict_name(is->verdict), .has_gain = is->gain_known };
	series->judged_intervals_ago = 0;
	series->was_judged |= is->gain_known;
	if (is->verdict != VERDICT_PROMOTE && is->verdict != VERDICT_DEMOTE && !finding->remedy)
		return;
	for (int bound = 0; bound < BOUNDS; bound++) {
		series->judged.gain_percent[action][bound] = percents[bound];
		series->gain_ns[action][bound] +=
			finding->service->totals.weight * percents[bound] / 100;
	}
}

void service_metrics_add_finding(struct service_metrics *metrics, const struct profile *profile,
				 const struct service_finding *finding)
{
	struct service_series *series =
		find(metrics, profile_text(profile, finding->service->name));

	if (!series)
		return;
	if (!service_is_light(finding))
		add_gain(series, finding);
	series->now.verdict = series->judged;
	series->now.verdict.name = series->judged.name ?: verdict_name(VERDICT_TOO_FEW_SAMPLES);
}

void service_metrics_add(struct service_metrics *metrics, const struct advice_report *report,
			 const service_memory_list *memories)
{
	const struct profile *profile = report->heat.profile;

	begin_interval(metrics);
	add_time(metrics, profile);
	vec_each(finding, &report->services)
		service_metrics_add_finding(metrics, profile, finding);
	vec_each(memory, memories) {
		struct service_series *series = find(metrics, memory->service);

		if (!series)
			continue;
		series->now.has_memory = true;
		series->now.bytes[FIGURE_RESIDENT] += memory->resident_bytes;
		series->now.bytes[FIGURE_HUGE] += memory->huge_bytes;
		series->now.bytes[FIGURE_PAGE_TABLES] += memory->page_table_bytes;
	}
}

static void begin_line(FILE *out, const char *family, const char *service)
{
	fputs(family, out);
	prometheus_write_label(out, "{service", service);
}

#define TIME_FAMILY "pgbpf_service_cpu_seconds_total"

/* Zeroes too, or rate() would miss the first burst of each kind. */
static void write_time_of(FILE *out, const char *service, const uint64_t *time_ns)
{
	for (enum kernel_work work = 0; work < KERNEL_WORK_COUNT; work++) {
		begin_line(out, TIME_FAMILY, service);
		fprintf(out, ",kernel_work=\"%s\"}", word_of(&kernel_work_words, work) ?: "none");
		prometheus_write_seconds(out, time_ns[work]);
	}
}

static void write_time(const struct service_metrics *metrics, FILE *out)
{
	prometheus_write_family(out, TIME_FAMILY,
				"CPU time by service, and by the kernel's work on memory.");
	vec_each(series, &metrics->named)
		write_time_of(out, series->name, series->time_ns);
	write_time_of(out, QUERY_OTHER, metrics->other_ns);
}

static void write_memory(const struct service_metrics *metrics, FILE *out)
{
	static const char *const families[FIGURE_COUNT][2] = {
		[FIGURE_RESIDENT] = { "pgbpf_service_resident_bytes",
				      "Resident memory. What its processes share counts once." },
		[FIGURE_HUGE] = { "pgbpf_service_huge_bytes",
				  "The part of the resident memory that is on huge pages." },
		[FIGURE_PAGE_TABLES] = { "pgbpf_service_page_table_bytes",
					 "The page tables of its processes." },
	};

	for (enum memory_figure figure = 0; figure < FIGURE_COUNT; figure++) {
		prometheus_write_family(out, families[figure][0], families[figure][1]);
		vec_each(series, &metrics->named) {
			if (!series->now.has_memory)
				continue;
			begin_line(out, families[figure][0], series->name);
			fprintf(out, "} %" PRIu64 "\n", series->now.bytes[figure]);
		}
	}
}

static void write_verdicts(const struct service_metrics *metrics, FILE *out)
{
	const char *family = "pgbpf_service_verdict";

	prometheus_write_family(out, family, "What `pgbpf advise` says of its latest samples.");
	vec_each(series, &metrics->named) {
		if (!series->now.verdict.name)
			continue;
		begin_line(out, family, series->name);
		fprintf(out, ",verdict=\"%s\"} 1\n", series->now.verdict.name);
	}
}

static void write_gains_of(FILE *out, const char *family, const struct service_series *series,
			   bool as_time)
{
	for (enum advice_action action = 0; action <= ADVICE_DEMOTE; action++) {
		for (int bound = 0; bound < BOUNDS; bound++) {
			begin_line(out, family, series->name);
			fprintf(out, ",action=\"%s\",bound=\"%s\"}", advice_action_name(action),
				bound ? "high" : "low");
			if (as_time)
				prometheus_write_seconds(out, series->gain_ns[action][bound]);
			else
				fprintf(out, " %.2f\n",
					series->now.verdict.gain_percent[action][bound] / 100.0);
		}
	}
}

static void write_gains(const struct service_metrics *metrics, FILE *out)
{
	const char *ratio = "pgbpf_service_gain_ratio";
	const char *time = "pgbpf_service_gain_cpu_seconds_total";

	prometheus_write_family(
		out, ratio,
		"The share of its CPU time that the latest advice is predicted to save.");
	vec_each(series, &metrics->named)
		if (series->now.verdict.has_gain)
			write_gains_of(out, ratio, series, false);
	if (!metrics->has_time)
		return;
	prometheus_write_family(out, time,
				"CPU time that the advice would have saved, as predicted.");
	vec_each(series, &metrics->named)
		if (series->was_judged)
			write_gains_of(out, time, series, true);
}

void service_metrics_write(const struct service_metrics *metrics, FILE *out)
{
	if (metrics->has_time)
		write_time(metrics, out);
	write_memory(metrics, out);
	write_verdicts(metrics, out);
	write_gains(metrics, out);
}
