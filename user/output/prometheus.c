#include "output/prometheus.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/hot_data.h"
#include "output/prometheus_text.h"
#include "profile/query.h"
#include "util/clock.h"
#include "util/scope.h"
#include "version.h"

enum {
	MOST_RATIOS = 50,
	MOST_SERVICES = 100,
	LEAST_RATIO_SAMPLES = 30, /* whose standard error is 9 points at most */
	/* By page shift, with 0 for an unknown size, and one more for samples with no access. */
	SIZE_NO_ACCESS = 64,
	SIZE_CLASSES,
};

/* Names are labels' values, in metrics.names. */
struct owner {
	name_id comm, service, container, pod;
};

/* The members before the blank line are the key. */
struct series {
	struct owner owner;
	name_id type;
	uint16_t size_class;
	uint16_t is_of_kernel; /* the memory, not the code */

	uint64_t total, latest; /* weight since it began, and in the last interval */
	uint64_t recent;	/* weight that fades: the heaviest keep their series */
	uint64_t idle_intervals;
};

/* A program's accesses to its own memory with a known page size, in the last interval. */
struct huge_share {
	struct owner owner;

	uint64_t huge, known, samples;
};

struct metrics {
	size_t max_series;
	uint64_t start_unix_ns, interval_ns;
	struct names names;
	struct table series, shares;
	uint64_t other[SIZE_CLASSES][2]; /* and by is_of_kernel */
	struct service_metrics services;
	struct run_totals runs;
	uint64_t intervals;
};

struct metrics *metrics_create(size_t max_series, uint64_t interval_ns)
{
	return mem_new(struct metrics, max_series, clock_ns(CLOCK_REALTIME), interval_ns,
		       .series = TABLE(struct series, total),
		       .shares = TABLE(struct huge_share, huge),
		       .services.most_services = MIN(max_series, MOST_SERVICES));
}

static void clear_series(struct metrics *metrics)
{
	names_clear(&metrics->names);
	table_clear(&metrics->series);
	table_clear(&metrics->shares);
}

void metrics_destroy(struct metrics *metrics)
{
	if (!metrics)
		return;
	clear_series(metrics);
	service_metrics_deinit(&metrics->services);
	free(metrics);
}

static name_id label(struct metrics *metrics, const struct query_group *group, enum key key)
{
	scoped_free char *value = prometheus_label_value(group->values[key].text);

	return value ? names_add(&metrics->names, value) : 0;
}

static uint32_t size_class_of(const struct query_group *group)
{
	struct key_value size = group->values[KEY_PAGE_SIZE], op = group->values[KEY_OP];

	if (size.known)
		return __builtin_ctzll(size.number);
	return op.known && op.number == OP_NONE ? SIZE_NO_ACCESS : 0;
}

static void add_group(struct metrics *metrics, const struct query_group *group, uint64_t huge_bytes)
{
	struct series key = {
		.owner = { label(metrics, group, KEY_COMM), label(metrics, group, KEY_SERVICE),
			   label(metrics, group, KEY_CONTAINER), label(metrics, group, KEY_POD) },
		.type = label(metrics, group, KEY_TYPE),
		.is_of_kernel = is_of_kernel(group->values[KEY_MAPPING]),
		.size_class = size_class_of(group),
	};
	struct series *series = table_put(&metrics->series, &key, NULL);
	struct key_value size = group->values[KEY_PAGE_SIZE];
	uint64_t weight = group->totals.weight;

	series->total += weight;
	series->latest += weight;
	series->recent += weight;
	series->idle_intervals = 0;
	if (!size.known || !weight || key.is_of_kernel)
		return;
	struct huge_share *share = table_put(&metrics->shares, &key.owner, NULL);

	share->samples += group->totals.samples;
	share->known += weight;
	share->huge += size.number >= huge_bytes ? weight : 0;
}

static int heaviest_series_first(const void *left, const void *right)
{
	return compare_numbers(((const struct series *)right)->recent,
			       ((const struct series *)left)->recent);
}

static int heaviest_share_first(const void *left, const void *right)
{
	return compare_numbers(((const struct huge_share *)right)->known,
			       ((const struct huge_share *)left)->known);
}

static void move_name(struct metrics *to, const struct metrics *from, name_id *name)
{
	*name = names_add(&to->names, names_text(&from->names, *name));
}

static void move_owner(struct metrics *to, const struct metrics *from, struct owner *owner)
{
	move_name(to, from, &owner->comm);
	move_name(to, from, &owner->service);
	move_name(to, from, &owner->container);
	move_name(to, from, &owner->pod);
}

/* The sort leaves `all` unfit for look-ups. */
static void keep_heaviest_series(struct metrics *kept, struct metrics *all)
{
	const struct table *table = &all->series;

	if (table->count)
		qsort(table->records, table->count, table->record_bytes, heaviest_series_first);
	table_each(struct series, series, table) {
		if (kept->series.count == kept->max_series ||
		    series->idle_intervals >= IDLE_INTERVALS ||
		    same_text(names_text(&all->names, series->type), QUERY_OTHER)) {
			kept->other[series->size_class][series->is_of_kernel] += series->latest;
			continue;
		}
		move_owner(kept, all, &series->owner);
		move_name(kept, all, &series->type);
		table_intern(&kept->series, series);
	}
}

static void keep_heaviest_shares(struct metrics *kept, struct metrics *all)
{
	const struct table *table = &all->shares;

	if (table->count)
		qsort(table->records, table->count, table->record_bytes, heaviest_share_first);
	table_each(struct huge_share, share, table) {
		if (kept->shares.count == MIN(kept->max_series, MOST_RATIOS))
			break;
		if (share->samples < LEAST_RATIO_SAMPLES)
			continue;
		move_owner(kept, all, &share->owner);
		table_intern(&kept->shares, share);
	}
}

/* Rebuilds the tables, which also frees the names of the series that end. */
static void keep_heaviest(struct metrics *metrics)
{
	struct metrics all = *metrics;

	metrics->names = (struct names){ 0 };
	metrics->series = TABLE(struct series, total);
	metrics->shares = TABLE(struct huge_share, huge);
	keep_heaviest_series(metrics, &all);
	keep_heaviest_shares(metrics, &all);
	clear_series(&all);
}

void metrics_add(struct metrics *metrics, const struct advice_report *report,
		 const service_memory_list *memories)
{
	const struct profile *profile = report->heat.profile;
	struct query *query = query_create(KEYS(KEY_COMM, KEY_SERVICE, KEY_CONTAINER, KEY_POD,
						KEY_TYPE, KEY_PAGE_SIZE, KEY_OP, KEY_MAPPING),
					   NULL);

	table_each(struct series, series, &metrics->series) {
		series->latest = 0;
		series->recent -= series->recent / 8;
		series->idle_intervals++;
	}
	table_clear(&metrics->shares);
	query_add(query, profile);
	query_sort(query, ORDER_WEIGHT);
	query_each(group, query)
		add_group(metrics, &group, profile->runs.items[0].pmd_page_bytes);
	query_destroy(query);
	keep_heaviest(metrics);
	service_metrics_add(&metrics->services, report, memories);
	run_totals_add(&metrics->runs, profile);
	metrics->intervals++;
}

struct service_metrics *metrics_of_services(struct metrics *metrics)
{
	return &metrics->services;
}

static void write_owner(const struct metrics *metrics, const struct owner *owner, FILE *out)
{
	prometheus_write_label(out, "{comm", names_text(&metrics->names, owner->comm) ?: "");
	prometheus_write_label(out, ",service", names_text(&metrics->names, owner->service));
	prometheus_write_label(out, ",container", names_text(&metrics->names, owner->container));
	prometheus_write_label(out, ",pod", names_text(&metrics->names, owner->pod));
}

static void write_pages_and_weight(FILE *out, uint32_t size_class, bool is_of_kernel,
				   uint64_t weight, enum unit unit)
{
	if (is_of_kernel)
		fputs(",memory=\"kernel\"", out);
	if (size_class == SIZE_NO_ACCESS)
		fputs(",page_size=\"none\"}", out);
	else
		fprintf(out, ",page_size=\"%s\"}",
			size_class ? format_size(1ULL << size_class).text : "unknown");
	if (unit == UNIT_CPU_TIME)
		prometheus_write_seconds(out, weight);
	else
		fprintf(out, " %" PRIu64 "\n", weight);
}

static void write_series(const struct metrics *metrics, FILE *out)
{
	static const char *const families[][2] = {
		[UNIT_CPU_TIME] = { "pgbpf_sampled_cpu_seconds_total",
				    "CPU time by program, data type and data page size." },
		[UNIT_ACCESSES] = { "pgbpf_sampled_accesses_total",
				    "Memory accesses by program, data type and data page size." },
		[UNIT_FAULTS] = { "pgbpf_sampled_faults_total",
				  "Page faults by program, data type and page size." },
	};
	enum unit unit = metrics->runs.unit;
	const char *name = families[unit][0];

	prometheus_write_family(out, name, families[unit][1]);
	table_each(const struct series, series, &metrics->series) {
		fputs(name, out);
		write_owner(metrics, &series->owner, out);
		prometheus_write_label(out, ",type", names_text(&metrics->names, series->type));
		write_pages_and_weight(out, series->size_class, series->is_of_kernel, series->total,
				       unit);
	}
	for (uint32_t size_class = 0; size_class < SIZE_CLASSES; size_class++) {
		for (int is_of_kernel = 0; is_of_kernel <= 1; is_of_kernel++) {
			uint64_t weight = metrics->other[size_class][is_of_kernel];

			if (!weight)
				continue;
			fprintf(out, "%s{comm=\"%s\",service=\"%s\",type=\"%s\"", name, QUERY_OTHER,
				QUERY_OTHER, QUERY_OTHER);
			write_pages_and_weight(out, size_class, is_of_kernel, weight, unit);
		}
	}
}

static void write_shares(const struct metrics *metrics, FILE *out)
{
	prometheus_write_family(
		out, "pgbpf_huge_page_ratio",
		"Of a program's accesses to its own memory in the last interval, the share on huge pages.");
	table_each(const struct huge_share, share, &metrics->shares) {
		fputs("pgbpf_huge_page_ratio", out);
		write_owner(metrics, &share->owner, out);
		fprintf(out, "} %.4f\n", (double)share->huge / (double)share->known);
	}
}

static void write_count(FILE *out, const char *name, const char *help, uint64_t count)
{
	prometheus_write_family(out, name, help);
	fprintf(out, "%s %" PRIu64 "\n", name, count);
}

static void write_time(FILE *out, const char *name, const char *help, uint64_t ns)
{
	prometheus_write_family(out, name, help);
	fputs(name, out);
	prometheus_write_seconds(out, ns);
}

static void write_losses(const struct run_totals *runs, const struct interval_counts *counts,
			 FILE *out)
{
	prometheus_write_family(out, "pgbpf_lost_samples_total",
				"Samples that are in no row, by reason.");
	for (unsigned int reason = 0; reason < LOSS_COUNT; reason++)
		fprintf(out, "pgbpf_lost_samples_total{reason=\"%s\"} %" PRIu64 "\n",
			word_of(&loss_words, reason), runs->lost_by_reason[reason]);
	write_count(out, "pgbpf_lost_process_records_total",
		    "Announcements of processes and mappings that were lost.",
		    runs->lost_process_records);
	write_count(out, "pgbpf_snapshot_failures_total", "Snapshots that could not be written.",
		    counts->unsaved);
	write_count(out, "pgbpf_dropped_intervals_total",
		    "Intervals given up because an earlier one was still being written.",
		    counts->dropped);
}

void metrics_write(const struct metrics *metrics, const struct interval_counts *counts, FILE *out)
{
	const struct run_totals *runs = &metrics->runs;

	prometheus_write_family(out, "pgbpf_build_info", "The version of the agent.");
	fputs("pgbpf_build_info{version=\"" PGBPF_VERSION "\"} 1\n", out);
	write_time(out, "pgbpf_start_time_seconds", "When the agent started.",
		   metrics->start_unix_ns);
	write_time(out, "pgbpf_interval_seconds", "How long an interval is meant to be.",
		   metrics->interval_ns);
	write_count(out, "pgbpf_intervals_total", "Finished intervals.", metrics->intervals);
	write_count(out, "pgbpf_snapshots_total", "Snapshots written.", counts->saved);
	write_count(out, "pgbpf_samples_total", "Samples taken, lost ones included.", runs->taken);
	write_losses(runs, counts, out);
	if (!metrics->intervals)
		return;
	write_time(out, "pgbpf_last_interval_timestamp_seconds", "When the last interval ended.",
		   runs->last_unix_ns);
	write_time(out, "pgbpf_agent_cpu_seconds_total", "CPU time of the agent and its workers.",
		   runs->own_cpu_ns);
	write_count(out, "pgbpf_agent_peak_memory_bytes",
		    "The most memory that the agent has used.", runs->own_peak_bytes);
	write_series(metrics, out);
	write_shares(metrics, out);
	service_metrics_write(&metrics->services, out);
}
