#include "analysis/chronicle.h"

#include <sys/param.h>

#include "analysis/hot_data.h"
#include "profile/siblings.h"
#include "util/clock.h"
#include "util/scope.h"

enum {
	MOST_POINTS = 250000,
	MOST_SERIES = 30000,
	MOST_FAMILIES = 30000,
	FEWEST_STEPS = 32, /* of a host, below which its steps grow no longer */
	/* What weighs less than one part in so many gets no point. Reports round that away. */
	SERVICE_PARTS = 1000, /* of a core, or where the unit is not time, of the snapshot */
	DATA_PARTS = 200,     /* of its service */
};

/* The profile that is being added. */
struct intake {
	struct chronicle *chronicle;
	const struct profile *profile;
	const struct chronicle_step *step;
	uint64_t start_unix_ns, least_weight;
	struct query *services, *unread; /* by KEY_SERVICE */
};

void chronicle_init(struct chronicle *chronicle, const struct filter *filter)
{
	*chronicle = (struct chronicle){
		.filter = filter,
		.step_ns = 1,
		.most_points = MOST_POINTS,
		.series = TABLE(struct chronicle_series, service_key),
		.steps = TABLE(struct chronicle_step, start_unix_ns),
		.points = TABLE(struct chronicle_point, samples),
		.families = TABLE(struct chronicle_family, founder_start_ticks),
	};
}

void chronicle_clear(struct chronicle *chronicle)
{
	table_each(struct chronicle_series, series, &chronicle->series)
		free(series->name);
	names_clear(&chronicle->hosts);
	table_clear(&chronicle->series);
	table_clear(&chronicle->steps);
	table_clear(&chronicle->points);
	table_clear(&chronicle->families);
}

uint64_t chronicle_series_key(uint64_t service_key, enum series_kind kind, const char *data)
{
	return kind == SERIES_ALL ? service_key : str_hash(data, service_key + kind);
}

static struct chronicle_step *put_step(struct chronicle *chronicle, struct chronicle_step more)
{
	bool is_new;

	more.time -= more.time % chronicle->step_ns;
	struct chronicle_step *step = table_put(&chronicle->steps, &more, &is_new);

	step->start_unix_ns =
		is_new ? more.start_unix_ns : MIN(step->start_unix_ns, more.start_unix_ns);
	step->end_unix_ns = MAX(step->end_unix_ns, more.end_unix_ns);
	step->sampled_ns += more.sampled_ns;
	step->samples += more.samples;
	step->weight += more.weight;
	step->lost += more.lost;
	step->matching_samples += more.matching_samples;
	step->matching_weight += more.matching_weight;
	return step;
}

static void put_point(struct chronicle *chronicle, struct chronicle_point more)
{
	more.time -= more.time % chronicle->step_ns;
	struct chronicle_point *point = table_put(&chronicle->points, &more, NULL);

	point->samples += more.samples;
	point->weight += more.weight;
}

static void lengthen_steps(struct chronicle *chronicle)
{
	scoped(table_clear) struct table steps = chronicle->steps;
	scoped(table_clear) struct table points = chronicle->points;

	chronicle->step_ns = MAX(2 * chronicle->step_ns, 15 * NS_PER_SECOND);
	chronicle->steps = TABLE(struct chronicle_step, start_unix_ns);
	chronicle->points = TABLE(struct chronicle_point, samples);
	table_each(const struct chronicle_step, step, &steps)
		put_step(chronicle, *step);
	table_each(const struct chronicle_point, point, &points)
		put_point(chronicle, *point);
}

static bool forget_light_series(void *record, void *least_weight)
{
	struct chronicle_series *series = record;

	if (series->weight > *(uint64_t *)least_weight)
		return false;
	free(series->name);
	return true;
}

static bool lacks_series(void *point, void *series)
{
	return !table_find(series, &((struct chronicle_point *)point)->series_key);
}

static bool is_light_family(void *family, void *least_weight)
{
	return ((struct chronicle_family *)family)->weight <= *(uint64_t *)least_weight;
}

/* Of too many records, half or fewer stay. */
static bool thin_out(struct table *table, uint32_t most, bool (*drop)(void *, void *))
{
	if (table->count <= most)
		return false;
	for (uint64_t least_weight = 1; table->count > most / 2; least_weight += least_weight + 1)
		table_remove_if(table, drop, &least_weight);
	return true;
}

static void keep_bounds(struct chronicle *chronicle)
{
	thin_out(&chronicle->families, MOST_FAMILIES, is_light_family);
	if (thin_out(&chronicle->series, MOST_SERIES, forget_light_series))
		table_remove_if(&chronicle->points, lacks_series, &chronicle->series);
	if (chronicle->points.count <= chronicle->most_points)
		return;
	while (chronicle->points.count > MOST_POINTS * 3 / 4 && chronicle->step_ns < INT64_MAX &&
	       chronicle->steps.count > FEWEST_STEPS * chronicle->hosts.texts.count)
		lengthen_steps(chronicle);
	chronicle->most_points = MAX(MOST_POINTS, chronicle->points.count / 3 * 4);
}

static uint64_t key_of_service(const struct intake *intake, const char *name)
{
	return str_hash(name, intake->step->host);
}

static bool is_followed(const struct intake *intake, const struct key_value *values)
{
	const struct totals *totals = query_find(intake->services, values);

	return values[KEY_SERVICE].known && totals && totals->weight >= intake->least_weight;
}

static void count(const struct intake *intake, enum series_kind kind,
		  const struct query_group *group)
{
	if (!group->totals.weight || !is_followed(intake, group->values))
		return;
	const char *service = group->values[KEY_SERVICE].text, *data = group->values[KEY_DATA].text;
	uint64_t service_key = key_of_service(intake, service);
	uint64_t key = chronicle_series_key(service_key, kind, data);
	bool is_new;
	struct chronicle_series *series = table_put(&intake->chronicle->series, &key, &is_new);

	if (is_new)
		*series = (struct chronicle_series){ key, service_key, kind, intake->step->host,
						     .name = str_copy(kind == SERIES_ALL ? service
											 : data) };
	series->weight += group->totals.weight;
	put_point(intake->chronicle,
		  (struct chronicle_point){ key, intake->step->time, group->totals.samples,
					    group->totals.weight });
}

static void count_pages(struct intake *intake, const struct query *pages)
{
	query_each(group, pages) {
		struct key_value size = group.values[KEY_PAGE_SIZE];

		if (group.values[KEY_TYPE_MISS].number == TYPE_MISS_UNREAD)
			query_add_values(intake->unread, group.values, &group.totals);
		if (!size.known || is_of_kernel(group.values[KEY_MAPPING]))
			continue;
		count(intake, SERIES_SIZED, &group);
		if (page_is_huge(size.number))
			count(intake, SERIES_HUGE, &group);
	}
}

/* While pgbpf is behind with its types, the same data go by their mapping's name. */
static bool has_names(const struct intake *intake, const struct key_value *values)
{
	const struct totals *unread = query_find(intake->unread, values);

	return !unread || unread->weight <= query_find(intake->services, values)->weight / 50;
}

static void count_data(const struct intake *intake)
{
	scoped_query *data = query_create(KEYS(KEY_SERVICE, KEY_DATA), intake->chronicle->filter);

	query_add(data, intake->profile);
	query_each(group, intake->services)
		if (has_names(intake, group.values))
			count(intake, SERIES_NAMED, &group);
	query_each(group, data)
		if (group.values[KEY_DATA].known && has_names(intake, group.values) &&
		    group.totals.weight >=
			    query_find(intake->services, group.values)->weight / DATA_PARTS)
			count(intake, SERIES_DATA, &group);
}

static void count_family(const struct intake *intake, const struct profile_process *process,
			 const struct totals *totals)
{
	const char *service = profile_text(intake->profile, profile_service(process));

	if (!is_followed(intake,
			 (struct key_value[KEY_COUNT]){ [KEY_SERVICE] = { true, service, 0 } }))
		return;
	struct chronicle_family key = {
		key_of_service(intake, service),
		str_hash(profile_text(intake->profile, process->boot_id), 0),
		.founder_pid = process->founder_pid ?: process->pid,
	};
	bool is_new;
	struct chronicle_family *family = table_put(&intake->chronicle->families, &key, &is_new);

	family->founder_start_ticks =
		MAX(family->founder_start_ticks,
		    process->founder_pid ? process->founder_start_ticks : process->start_ticks);
	family->first_unix_ns =
		is_new ? intake->start_unix_ns : MIN(family->first_unix_ns, intake->start_unix_ns);
	family->last_unix_ns = MAX(family->last_unix_ns, intake->start_unix_ns);
	family->samples += totals->samples;
	family->weight += totals->weight;
}

void chronicle_add(struct chronicle *chronicle, const struct profile *profile)
{
	scoped_query *pages = query_create(
		KEYS(KEY_SERVICE, KEY_MAPPING, KEY_PAGE_SIZE, KEY_TYPE_MISS), chronicle->filter);
	scoped_free struct totals *by_process = totals_by_process(profile);
	const struct run_totals *runs = &pages->runs;
	struct totals all = { 0 };

	query_add(pages, profile);
	/* A perf.data file may lack times. */
	if (!runs->duration_ns)
		return;
	keep_bounds(chronicle);
	chronicle->unit = runs->unit;
	for (uint32_t id = 0; id <= profile->processes.count; id++)
		totals_add(&all, &by_process[id]);
	struct chronicle_step step = {
		.time = runs->first_unix_ns,
		.host = names_add(&chronicle->hosts, runs->host),
		.start_unix_ns = runs->first_unix_ns,
		.end_unix_ns = runs->last_unix_ns,
		.sampled_ns = runs->duration_ns,
		.samples = all.samples,
		.weight = all.weight,
		.lost = runs->lost,
		.matching_samples = pages->total.samples,
		.matching_weight = pages->total.weight,
	};
	scoped_query *services = query_regroup(pages, KEYS(KEY_SERVICE));
	scoped_query *unread = query_create(KEYS(KEY_SERVICE), NULL);
	uint64_t whole = runs->unit == UNIT_CPU_TIME ? step.sampled_ns : step.matching_weight;
	struct intake intake = { chronicle,
				 profile,
				 put_step(chronicle, step),
				 step.start_unix_ns,
				 whole / SERVICE_PARTS,
				 services,
				 unread };

	query_each(group, services)
		count(&intake, SERIES_ALL, &group);
	count_pages(&intake, pages);
	count_data(&intake);
	for (uint32_t id = 1; id <= profile->processes.count; id++)
		if (by_process[id].samples &&
		    filter_matches_owner(chronicle->filter, profile, id, 0))
			count_family(&intake, table_at(&profile->processes, id), &by_process[id]);
}

static int compare_steps(const void *left, const void *right)
{
	const struct chronicle_step *a = left, *b = right;

	return compare_numbers(a->host, b->host) ?: compare_numbers(a->time, b->time);
}

static int compare_points(const void *left, const void *right)
{
	const struct chronicle_point *a = left, *b = right;

	return compare_numbers(a->series_key, b->series_key) ?: compare_numbers(a->time, b->time);
}

static int compare_families(const void *left, const void *right)
{
	const struct chronicle_family *a = left, *b = right;
	int order = compare_numbers(a->service_key, b->service_key);

	order = order ?: compare_numbers(a->first_unix_ns, b->first_unix_ns);
	return order ?: compare_numbers(a->founder_start_ticks, b->founder_start_ticks);
}

static void sort_records(struct table *table, int (*compare)(const void *, const void *))
{
	if (table->count)
		qsort(table->records, table->count, table->record_bytes, compare);
}

void chronicle_finish(struct chronicle *chronicle)
{
	sort_records(&chronicle->steps, compare_steps);
	sort_records(&chronicle->points, compare_points);
	sort_records(&chronicle->families, compare_families);
}
