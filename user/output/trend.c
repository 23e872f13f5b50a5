#include "output/trend.h"

#include <sys/param.h>

#include "output/json.h"
#include "util/clock.h"
#include "util/scope.h"

enum {
	MOST_PERIODS = 1500, /* a day keeps its minutes */
	MS_PER_SECOND = 1000,
};

#define LEAST_TYPE_PERCENT 0.5 /* of one snapshot; lighter types count as "other" there */

/* The runs that start within one step. */
struct period {
	uint64_t step_ms;

	uint64_t start_ms, end_ms, sampled_ms;
};

void trend_init(struct trend *trend, const struct filter *filter, uint64_t step_seconds)
{
	*trend = (struct trend){ filter, step_seconds, TABLE(struct period, start_ms),
				 query_create(KEYS(KEY_TIME, KEY_PAGE_SIZE), filter),
				 query_create(KEYS(KEY_TIME, KEY_TYPE), NULL) };
	trend->pages->step_seconds = trend->types->step_seconds = step_seconds;
	trend->types->types_by_name = true;
}

void trend_clear(struct trend *trend)
{
	table_clear(&trend->periods);
	query_destroy(trend->pages);
	query_destroy(trend->types);
}

static void add_period(struct trend *trend, struct period more)
{
	uint64_t step_ms = more.start_ms - more.start_ms % (trend->step_seconds * MS_PER_SECOND);
	bool added;
	struct period *period = table_put(&trend->periods, &step_ms, &added);

	period->start_ms = added ? more.start_ms : MIN(period->start_ms, more.start_ms);
	period->end_ms = MAX(period->end_ms, more.end_ms);
	period->sampled_ms += more.sampled_ms;
}

static void double_step(struct trend *trend)
{
	scoped(trend_clear) struct trend fine = *trend;

	trend_init(trend, fine.filter, fine.step_seconds * 2);
	table_each(const struct period, period, &fine.periods)
		add_period(trend, *period);
	query_each(group, fine.pages)
		query_add_values(trend->pages, group.values, &group.totals);
	query_each(group, fine.types)
		query_add_values(trend->types, group.values, &group.totals);
}

void trend_add(struct trend *trend, const struct profile *profile)
{
	scoped_query *types = query_create(trend->types->keys, trend->filter);

	vec_each(run, &profile->runs) {
		uint64_t start_ms = run->start_unix_ns / NS_PER_MS;
		uint64_t length_ms = MAX(run->duration_ns / NS_PER_MS, 1);

		add_period(trend, (struct period){ 0, start_ms, start_ms + length_ms, length_ms });
	}
	query_add(trend->pages, profile);
	query_add(types, profile);
	query_each(group, types)
		if (group.values[KEY_TYPE].known &&
		    percent_of(group.totals.weight, types->total.weight) >= LEAST_TYPE_PERCENT)
			query_add_values(trend->types, group.values, &group.totals);
	while (trend->periods.count > MOST_PERIODS)
		double_step(trend);
}

json_t *trend_periods_json(const struct trend *trend)
{
	json_t *periods = json_array();

	table_each(const struct period, period, &trend->periods)
		json_array_append_new(periods, json_pack("[oooo]", json_count(period->step_ms),
							 json_count(period->start_ms),
							 json_count(period->end_ms),
							 json_count(period->sampled_ms)));
	return periods;
}

struct query *trend_of_heaviest_types(const struct trend *trend, size_t count)
{
	scoped_query *types = query_regroup(trend->types, KEYS(KEY_TYPE));
	scoped_query *heaviest = query_create(KEYS(KEY_TYPE), NULL);
	struct query *series = query_create(trend->types->keys, NULL);
	struct query_group group;

	for (size_t i = 0; i < count && query_group(types, i, &group); i++)
		query_add_values(heaviest, group.values, &group.totals);
	for (size_t i = 0; query_group(trend->types, i, &group); i++)
		if (query_find(heaviest, group.values))
			query_add_values(series, group.values, &group.totals);
	return series;
}
