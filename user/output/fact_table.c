#include "output/fact_table.h"

#include <sys/param.h>

#include "analysis/hot_data.h"
#include "profile/pmu.h"
#include "util/scope.h"

enum {
	MOST_STEPS = 200,
	/* Of each projection. */
	KEPT_FACTS = 80000,
	MOST_FACTS = 120000,
	MOST_VALUES = 100000, /* of a dimension, with those that no fact has any more */
	SERVICE_PARTS = 2000,
	RUNGS = 8,
};

#define ALL UINT64_MAX
#define VALUE_BIT(dimension) (1U << (FACT_VALUES + DIMENSION_##dimension))

/* A value is folded if it has under one part in so many of all the weight. */
struct coarseness {
	size_t steps;
	uint64_t name_parts, pid_parts;
};

/* What each lacks, as bits by a fact's ids, and what more it gives up, in turn. */
static const struct {
	unsigned int lacks;
	struct coarseness ladder[RUNGS];
} projections[PROJECTION_COUNT] = {
	[PROJECTION_NAMES] = { 0,
			       { { MOST_STEPS, ALL, ALL },
				 { MOST_STEPS, ALL, 10 },
				 { MOST_STEPS, 64000, 10 },
				 { MOST_STEPS, 16000, 10 },
				 { MOST_STEPS, 4000, 10 },
				 { MOST_STEPS, 1000, 10 },
				 { MOST_STEPS, 100, 1 },
				 { MOST_STEPS, 1, 1 } } },
	[PROJECTION_TIME] = { VALUE_BIT(PLACE) | 1U << FACT_CALL,
			      { { MOST_STEPS, ALL, 10 },
				{ MOST_STEPS, 4000, 10 },
				{ 100, 2000, 10 },
				{ 50, 1000, 10 },
				{ 50, 300, 10 },
				{ 25, 100, 10 },
				{ 12, 30, 1 },
				{ 2, 1, 1 } } },
	[PROJECTION_PROCESSES] = { VALUE_BIT(TRAITS) | VALUE_BIT(FUNCTION) | VALUE_BIT(PLACE) |
					   1U << FACT_CALL,
				   { { MOST_STEPS, 4000, ALL },
				     { MOST_STEPS, 200, ALL },
				     { 100, 100, 64000 },
				     { 50, 50, 16000 },
				     { 50, 20, 1000 },
				     { 50, 20, 100 },
				     { 12, 20, 10 },
				     { 2, 1, 1 } } },
};

static struct key_list keys_of(enum dimension dimension)
{
	const struct key_list keys[DIMENSION_COUNT] = {
		[DIMENSION_SERVICE] = KEYS(KEY_SERVICE),
		[DIMENSION_PROGRAM] = KEYS(KEY_COMM, KEY_CONTAINER, KEY_POD, KEY_CGROUP),
		[DIMENSION_PID] = KEYS(KEY_PID),
		[DIMENSION_KIND] = KEYS(KEY_PAGE_SIZE, KEY_PAGE_MISS, KEY_OP, KEY_TYPE_MISS),
		[DIMENSION_TRAITS] = KEYS(KEY_CODE_PAGE_SIZE, KEY_BACKING, KEY_TLB, KEY_LEVEL,
					  KEY_HIT, KEY_REMOTE, KEY_KERNEL_WORK, KEY_LOCALITY),
		[DIMENSION_IMAGE] = KEYS(KEY_DSO, KEY_DEBUG_PACKAGE),
		[DIMENSION_FUNCTION] = KEYS(KEY_SYMBOL),
		[DIMENSION_PLACE] = KEYS(KEY_SRCLINE, KEY_OWN_SRCLINE, KEY_CALLER),
		[DIMENSION_TYPE] = KEYS(KEY_TYPE),
		[DIMENSION_DATA] =
			KEYS(KEY_DATA, KEY_FIELD, KEY_OFFSET, KEY_VARIABLE, KEY_VIA, KEY_OBJECT),
		[DIMENSION_MAPPING] = KEYS(KEY_MAPPING),
	};

	return keys[dimension];
}

void fact_table_init(struct fact_table *table, const struct filter *filter)
{
	*table = (struct fact_table){ .projections = 1 };
	for (enum dimension dimension = 0; dimension < DIMENSION_COUNT; dimension++) {
		table->dimensions[dimension] = query_create(keys_of(dimension), filter);
		table->dimensions[dimension]->joins_pmu = true;
	}
	for (enum projection projection = 0; projection < PROJECTION_COUNT; projection++)
		table->facts[projection] = TABLE(struct fact, totals);
	time_steps_init(&table->steps);
	call_paths_init(&table->calls);
}

void fact_table_clear(struct fact_table *table)
{
	for (enum dimension dimension = 0; dimension < DIMENSION_COUNT; dimension++)
		query_destroy(table->dimensions[dimension]);
	for (enum projection projection = 0; projection < PROJECTION_COUNT; projection++)
		table_clear(&table->facts[projection]);
	time_steps_clear(&table->steps);
	call_paths_clear(&table->calls);
}

static bool has_time(const struct fact_table *table, enum projection projection)
{
	return projection != PROJECTION_NAMES || table->projections == 1;
}

static void put_fact(struct table *facts, const struct fact *fact)
{
	totals_add(&((struct fact *)table_put(facts, fact, NULL))->totals, &fact->totals);
}

static void add_fact(struct fact_table *table, const struct fact *whole)
{
	for (enum projection projection = 0; projection < table->projections; projection++) {
		struct fact fact = *whole;

		for (size_t at = 0; at < FACT_IDS; at++)
			fact.ids[at] = projections[projection].lacks & 1U << at ? 0 : fact.ids[at];
		if (!has_time(table, projection))
			fact.ids[FACT_STEP] = time_steps_host(&table->steps, fact.ids[FACT_STEP]);
		put_fact(&table->facts[projection], &fact);
	}
}

static void split(struct fact_table *table)
{
	scoped(table_clear) struct table whole = table->facts[0];

	mem_return_large_blocks();
	table->facts[0] = TABLE(struct fact, totals);
	table->projections = PROJECTION_COUNT;
	table_each(const struct fact, fact, &whole)
		add_fact(table, fact);
}

/* For each place in a fact, an id for each id; or NULL. */
struct renumbering {
	uint32_t *ids[FACT_IDS];
};

static void renumbering_clear(struct renumbering *renumbering)
{
	for (size_t at = 0; at < FACT_IDS; at++)
		free(renumbering->ids[at]);
}

static void renumber(struct table *facts, const struct renumbering *to)
{
	scoped(table_clear) struct table before = *facts;

	*facts = TABLE(struct fact, totals);
	table_each(struct fact, fact, &before) {
		for (size_t at = 0; at < FACT_IDS; at++)
			fact->ids[at] = to->ids[at] ? to->ids[at][fact->ids[at]] : fact->ids[at];
		put_fact(facts, fact);
	}
}

static void coarsen_time(struct fact_table *table, size_t most_steps)
{
	uint64_t step_ms = table->steps.step_ms;
	scoped(renumbering_clear) struct renumbering to = { { time_steps_coarsen(&table->steps,
										 most_steps) } };

	for (enum projection projection = 0; projection < table->projections; projection++)
		if (table->steps.step_ms != step_ms && has_time(table, projection))
			renumber(&table->facts[projection], &to);
}

/* What is unknown stays so, and the kernel stays apart from the programs. */
static uint32_t *fold_values(struct query *values, uint64_t least_weight)
{
	uint32_t count = values->groups.count;
	uint32_t *ids = mem_alloc(count + 1, sizeof(*ids));
	struct query_group group;

	for (uint32_t id = 1; id <= count && query_group(values, id - 1, &group); id++) {
		ids[id] = id;
		if (group.totals.weight >= least_weight)
			continue;
		for (size_t i = 0; i < values->keys.count; i++) {
			struct key_value *value = &group.values[values->keys.items[i]];

			if (!value->text)
				*value = (struct key_value){ 0 };
			else if (!is_of_kernel(*value))
				*value = (struct key_value){ true, QUERY_OTHER, 0 };
		}
		ids[id] = query_add_values(values, group.values, &(struct totals){ 0 });
	}
	return ids;
}

/* Services and programs are what people look for first. */
static uint64_t parts_of(enum dimension dimension, const struct coarseness *coarseness)
{
	if (dimension == DIMENSION_PID)
		return coarseness->pid_parts;
	if (dimension < DIMENSION_PID)
		return MAX(MAX(coarseness->name_parts, coarseness->pid_parts), SERVICE_PARTS);
	return coarseness->name_parts;
}

static void fold(struct fact_table *table, enum projection projection)
{
	const struct coarseness *coarseness =
		&projections[projection].ladder[table->coarseness[projection]];
	uint64_t whole = table->dimensions[DIMENSION_KIND]->total.weight;
	unsigned int unfolded = projections[projection].lacks | VALUE_BIT(KIND) | VALUE_BIT(TRAITS);
	scoped(renumbering_clear) struct renumbering to = { 0 };

	coarsen_time(table, coarseness->steps);
	for (enum dimension dimension = 0; dimension < DIMENSION_COUNT; dimension++)
		if (!(unfolded & 1U << (FACT_VALUES + dimension)))
			to.ids[FACT_VALUES + dimension] =
				fold_values(table->dimensions[dimension],
					    whole / parts_of(dimension, coarseness));
	if (!(unfolded & 1U << FACT_CALL))
		to.ids[FACT_CALL] = call_paths_fold(&table->calls, whole / coarseness->name_parts);
	renumber(&table->facts[projection], &to);
}

/* It never steps back, or a name would return with only its later samples. */
static void reduce(struct fact_table *table, enum projection projection, size_t most_facts)
{
	fold(table, projection);
	while (table->facts[projection].count > most_facts &&
	       table->coarseness[projection] < RUNGS - 1) {
		table->coarseness[projection]++;
		fold(table, projection);
	}
}

static uint32_t *mark_used(const struct fact_table *table, size_t at, size_t count)
{
	uint32_t *ids = mem_alloc(count + 1, sizeof(*ids));

	for (enum projection projection = 0; projection < table->projections; projection++)
		table_each(const struct fact, fact, &table->facts[projection])
			ids[fact->ids[at]] = fact->ids[at] != 0;
	return ids;
}

static void keep_values(struct query **values, uint32_t *ids)
{
	scoped_query *all = *values;

	*values = query_create(all->keys, all->filter);
	(*values)->joins_pmu = true;
	query_each(group, all)
		if (ids[group.rank + 1])
			ids[group.rank + 1] =
				query_add_values(*values, group.values, &group.totals);
}

/* Of each dimension that has more than `most` values. */
static void forget_unused(struct fact_table *table, size_t most)
{
	scoped(renumbering_clear) struct renumbering kept = { 0 };
	bool forgets = table->calls.nodes.count > most;

	if (forgets) {
		kept.ids[FACT_CALL] = mark_used(table, FACT_CALL, table->calls.nodes.count);
		call_paths_keep(&table->calls, kept.ids[FACT_CALL]);
	}
	for (enum dimension dimension = 0; dimension < DIMENSION_COUNT; dimension++) {
		size_t at = FACT_VALUES + dimension;
		size_t count = table->dimensions[dimension]->groups.count;

		if (count <= most || dimension == DIMENSION_KIND)
			continue;
		kept.ids[at] = mark_used(table, at, count);
		keep_values(&table->dimensions[dimension], kept.ids[at]);
		forgets = true;
	}
	for (enum projection projection = 0; forgets && projection < table->projections;
	     projection++)
		renumber(&table->facts[projection], &kept);
}

void fact_table_add(struct fact_table *table, const struct profile *profile)
{
	scoped(renumbering_clear) struct renumbering of_rows = { 0 };
	uint32_t step = time_steps_add(&table->steps, profile), rows = profile->rows.count;

	for (enum dimension dimension = 0; dimension < DIMENSION_COUNT; dimension++)
		of_rows.ids[FACT_VALUES + dimension] =
			query_add_numbering(table->dimensions[dimension], profile);
	of_rows.ids[FACT_CALL] = call_paths_add(&table->calls, profile, of_rows.ids[FACT_VALUES]);
	for (uint32_t i = 0; i < rows + profile->pmu_rows.count; i++) {
		if (!of_rows.ids[FACT_VALUES][i])
			continue;
		struct fact fact = {
			.ids = { [FACT_STEP] = step,
				 [FACT_CALL] = i < rows ? of_rows.ids[FACT_CALL][i] : 0 },
			.totals = i < rows ? row_own_totals(table_at(&profile->rows, i + 1))
					   : row_joined_totals(
						     table_at(&profile->pmu_rows, i - rows + 1)),
		};

		for (size_t at = FACT_VALUES; at < FACT_CALL; at++)
			fact.ids[at] = of_rows.ids[at][i];
		add_fact(table, &fact);
	}
	if (table->steps.times.count > MOST_STEPS)
		coarsen_time(table, MOST_STEPS);
	if (table->projections == 1 && table->facts->count > MOST_FACTS)
		split(table);
	for (enum projection projection = 0; projection < table->projections; projection++) {
		if (table->facts[projection].count <= MOST_FACTS)
			continue;
		reduce(table, projection, KEPT_FACTS);
		forget_unused(table, MOST_VALUES);
	}
}

void fact_table_finish(struct fact_table *table)
{
	for (enum projection projection = 0; projection < table->projections; projection++)
		reduce(table, projection, MOST_FACTS);
	forget_unused(table, 0);
}

struct query *fact_table_query(const struct fact_table *table, struct key_list keys)
{
	struct query *query = query_create(keys, NULL);
	struct key_value values[KEY_COUNT] = { 0 };
	struct query_group group;

	query->runs = table->dimensions[DIMENSION_KIND]->runs;
	table_each(const struct fact, fact, &table->facts[PROJECTION_NAMES]) {
		for (enum dimension dimension = 0; dimension < DIMENSION_COUNT; dimension++) {
			const struct query *from = table->dimensions[dimension];

			query_group(from, fact->ids[FACT_VALUES + dimension] - 1, &group);
			for (size_t i = 0; i < from->keys.count; i++)
				values[from->keys.items[i]] = group.values[from->keys.items[i]];
		}
		query_add_values(query, values, &fact->totals);
	}
	query_sort(query, ORDER_WEIGHT);
	return query;
}
