#include "analysis/hot_data.h"

#include <string.h>

enum {
	USUAL_ROWS = 10
};

#define SUBJECT_KEYS                                                                               \
	KEYS(KEY_COMM, KEY_TYPE, KEY_FIELD, KEY_VARIABLE, KEY_TYPE_MISS, KEY_MAPPING, KEY_DSO,     \
	     KEY_SYMBOL, KEY_CALLER)
#define DETAIL_KEYS KEYS(KEY_PAGE_SIZE, KEY_TLB, KEY_DSO, KEY_SYMBOL, KEY_SRCLINE, KEY_CALLER)

static bool touches_data(const struct key_value *values)
{
	return values[KEY_OP].number != OP_NONE || values[KEY_PAGE_SIZE].known;
}

static bool is_stack_operation(const struct key_value *values)
{
	return values[KEY_TYPE_MISS].number == TYPE_MISS_STACK_OPERATION;
}

static struct query_group subject_of(const struct query *data, struct query_group group)
{
	struct key_value *values = group.values;

	if (values[KEY_TYPE].known || is_stack_operation(values))
		values[KEY_DSO] = values[KEY_SYMBOL] = values[KEY_CALLER] = (struct key_value){ 0 };
	if (values[KEY_TYPE].known || data->runs.unit != UNIT_FAULTS)
		values[KEY_MAPPING] = (struct key_value){ 0 };
	if (values[KEY_FIELD].known)
		values[KEY_VARIABLE] = (struct key_value){ 0 };
	return group;
}

/* Every program pushes and pops, and little can be done about it. */
static bool is_worth_a_row(const struct query *data, const struct query_group *subject)
{
	return percent_of(subject->totals.weight, data->total.weight) >=
	       (is_stack_operation(subject->values) ? 5 : 0.05);
}

static void choose_rows(struct hot_data *hot, const struct query *data, enum query_order order,
			uint64_t top)
{
	struct query_group group;

	for (size_t i = 0; query_group(data, i, &group); i++)
		if (touches_data(group.values))
			query_add_values(hot->subjects, subject_of(data, group).values,
					 &group.totals);
	query_sort(hot->subjects, order);
	for (size_t i = 0;
	     hot->rows.count < (top ?: USUAL_ROWS) && query_group(hot->subjects, i, &group); i++)
		if (top || order == ORDER_LATENCY || !i || is_worth_a_row(data, &group))
			table_intern(&hot->rows,
				     &(struct hot_row){ query_find(hot->subjects, group.values), i,
							query_create(DETAIL_KEYS, NULL) });
}

static void gather_details(struct hot_data *hot, const struct query *data)
{
	query_each(group, data) {
		const struct totals *subject =
			query_find(hot->subjects, subject_of(data, group).values);
		const struct hot_row *row = table_find(&hot->rows, &subject);

		if (row && touches_data(group.values))
			query_add_values(row->detail, group.values, &group.totals);
	}
}

static void choose_sizes(struct hot_data *hot)
{
	table_each(const struct hot_row, row, &hot->rows) {
		scoped_query *sizes = query_regroup(row->detail, KEYS(KEY_PAGE_SIZE));

		query_each(group, sizes)
			if (percent_of(group.totals.weight, sizes->total.weight) >= 0.5)
				hot->sizes |= page_size_bit(group.values[KEY_PAGE_SIZE]);
	}
}

void hot_data_init(struct hot_data *hot, const struct query *data, enum query_order order,
		   uint64_t top)
{
	*hot = (struct hot_data){ query_create(SUBJECT_KEYS, NULL), TABLE(struct hot_row, rank),
				  0 };
	choose_rows(hot, data, order, top);
	gather_details(hot, data);
	choose_sizes(hot);
}

void hot_data_deinit(struct hot_data *hot)
{
	table_each(struct hot_row, row, &hot->rows)
		query_destroy(row->detail);
	table_clear(&hot->rows);
	query_destroy(hot->subjects);
}

struct query *hot_row_place(const struct hot_row *row, struct query_group *place)
{
	scoped_query *functions = query_regroup(row->detail, KEYS(KEY_SYMBOL, KEY_DSO));
	struct query *lines =
		query_regroup(row->detail, KEYS(KEY_SYMBOL, KEY_DSO, KEY_SRCLINE, KEY_CALLER));

	query_group(functions, 0, place);
	const struct totals *hottest = query_find(functions, place->values);

	for (size_t i = 0;
	     query_group(lines, i, place) && query_find(functions, place->values) != hottest;)
		i++;
	return lines;
}

/* Its debug info is there already, and has no types to give. */
static bool is_assembly(const struct key_value *values)
{
	const char *dot = values[KEY_SRCLINE].text ? strrchr(values[KEY_SRCLINE].text, '.') : NULL;

	return dot && strcasecmp(dot, ".s") == 0;
}

void type_coverage_init(struct type_coverage *coverage, const struct query *data)
{
	scoped_query *curable = query_create(KEYS(KEY_DSO), NULL);
	struct query_group group;

	*coverage = (struct type_coverage){ .reasons = query_create(KEYS(KEY_TYPE_MISS), NULL) };
	for (size_t i = 0; query_group(data, i, &group); i++) {
		if (!touches_data(group.values) || is_stack_operation(group.values))
			continue;
		coverage->weight += group.totals.weight;
		if (group.values[KEY_TYPE].known)
			continue;
		query_add_values(coverage->reasons, group.values, &group.totals);
		if (group.values[KEY_TYPE_MISS].number == TYPE_MISS_NO_DEBUG_INFO &&
		    !is_assembly(group.values))
			query_add_values(curable, group.values, &group.totals);
	}
	coverage->typed_weight = coverage->weight - coverage->reasons->total.weight;
	query_sort(coverage->reasons, ORDER_WEIGHT);
	query_sort(curable, ORDER_WEIGHT);
	for (size_t i = 0; !coverage->lacking[1] && query_group(curable, i, &group); i++)
		if (group.values[KEY_DSO].known &&
		    percent_of(group.totals.weight, coverage->weight) >= 5)
			coverage->lacking[coverage->lacking[0] != NULL] =
				str_copy(group.values[KEY_DSO].text);
}

void type_coverage_deinit(struct type_coverage *coverage)
{
	query_destroy(coverage->reasons);
	free(coverage->lacking[0]);
	free(coverage->lacking[1]);
}
