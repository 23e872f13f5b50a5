#include "analysis/hot_data.h"

#include <string.h>

/* A program with DWARF may well spend half of its time in libraries that have none. */
#define STRIPPED_PERCENT 70
#define PREVAILING_PERCENT 67

#define SUBJECT_KEYS                                                                               \
	KEYS(KEY_COMM, KEY_TYPE, KEY_FIELD, KEY_VARIABLE, KEY_TYPE_MISS, KEY_MAPPING, KEY_DSO,     \
	     KEY_SYMBOL, KEY_CALLER, KEY_OBJECT, KEY_VIA)
#define DETAIL_KEYS                                                                                \
	KEYS(KEY_PAGE_SIZE, KEY_LOCALITY, KEY_TLB, KEY_DSO, KEY_SYMBOL, KEY_SRCLINE,               \
	     KEY_OWN_SRCLINE, KEY_CALLER)

/* Where the way in is not known, it may have been an access. */
bool touches_data(const struct key_value *values)
{
	return values[KEY_OP].number != OP_NONE || values[KEY_PAGE_SIZE].known ||
	       values[KEY_TYPE_MISS].number == TYPE_MISS_BRANCH_TARGET;
}

bool is_stack_operation(const struct key_value *values)
{
	return values[KEY_TYPE_MISS].number == TYPE_MISS_STACK_OPERATION;
}

/* Its debug info is there already, and has no types to give. */
static bool is_assembly(const struct key_value *values)
{
	const char *dot = values[KEY_SRCLINE].text ? strrchr(values[KEY_SRCLINE].text, '.') : NULL;

	return dot && strcasecmp(dot, ".s") == 0;
}

static bool lacks_debug_info(const struct key_value *values)
{
	uint64_t miss = values[KEY_TYPE_MISS].number;

	return (miss == TYPE_MISS_NO_DEBUG_INFO && !is_assembly(values)) || miss == TYPE_MISS_JIT ||
	       miss == TYPE_MISS_BAD_DEBUG_INFO || miss == TYPE_MISS_NO_CODE ||
	       miss == TYPE_MISS_UNREAD;
}

struct query *stripped_programs(const struct query *data)
{
	scoped_query *all = query_create(KEYS(KEY_COMM), NULL);
	scoped_query *lacking = query_create(KEYS(KEY_COMM), NULL);
	struct query *stripped = query_create(KEYS(KEY_COMM), NULL);

	query_each(group, data) {
		if (!touches_data(group.values) || is_stack_operation(group.values) ||
		    group.values[KEY_OP].number == OP_NONE || is_of_kernel(group.values[KEY_DSO]))
			continue;
		query_add_values(all, group.values, &group.totals);
		if (lacks_debug_info(group.values))
			query_add_values(lacking, group.values, &group.totals);
	}
	query_each(group, data) {
		const struct totals *part = query_find(lacking, group.values);

		if (part && percent_of(part->weight, query_find(all, group.values)->weight) >=
				    STRIPPED_PERCENT)
			query_add_values(stripped, group.values, &group.totals);
	}
	return stripped;
}

static bool is_in_view(const struct query *data, const struct hot_request *request,
		       const struct key_value *values)
{
	/* Every program pushes and pops, and little can be done about it. A fault is more. */
	if (!touches_data(values) || (is_stack_operation(values) && data->runs.unit != UNIT_FAULTS))
		return false;
	bool is_by_mapping = values[KEY_MAPPING].known && !is_of_kernel(values[KEY_MAPPING]) &&
			     query_find(request->stripped, values);

	if (request->view == HOT_MAPPINGS)
		return is_by_mapping;
	return !is_by_mapping || values[KEY_TYPE].known || values[KEY_VARIABLE].known;
}

static struct query_group subject_of(const struct query *data, enum hot_view view,
				     struct query_group group)
{
	struct key_value *values = group.values;
	bool has_name = values[KEY_TYPE].known || values[KEY_VARIABLE].known;

	if (view == HOT_MAPPINGS)
		return (struct query_group){ .values = { [KEY_COMM] = values[KEY_COMM],
							 [KEY_MAPPING] = values[KEY_MAPPING] } };
	if (has_name || is_stack_operation(values))
		values[KEY_DSO] = values[KEY_SYMBOL] = values[KEY_CALLER] = (struct key_value){ 0 };
	if (values[KEY_TYPE_MISS].number == TYPE_MISS_JIT)
		values[KEY_CALLER] = (struct key_value){ 0 };
	if (has_name || data->runs.unit != UNIT_FAULTS)
		values[KEY_MAPPING] = (struct key_value){ 0 };
	if (has_name)
		values[KEY_TYPE_MISS] = (struct key_value){ 0 };
	if (same_text(values[KEY_OBJECT].text, values[KEY_TYPE].text))
		values[KEY_OBJECT] = (struct key_value){ 0 };
	if (values[KEY_FIELD].known || !values[KEY_TYPE].known)
		values[KEY_VIA] = (struct key_value){ 0 };
	if (values[KEY_FIELD].known || values[KEY_VIA].known)
		values[KEY_VARIABLE] = (struct key_value){ 0 };
	return group;
}

static bool is_worth_a_row(const struct query *data, const struct hot_request *request,
			   const struct query_group *subject)
{
	return request->top || request->order == ORDER_LATENCY ||
	       percent_of(subject->totals.weight, data->total.weight) >= request->least_percent;
}

static void choose_rows(struct hot_data *hot, const struct query *data,
			const struct hot_request *request)
{
	query_each(group, data)
		if (is_in_view(data, request, group.values))
			query_add_values(hot->subjects,
					 subject_of(data, request->view, group).values,
					 &group.totals);
	query_drop_unsampled(hot->subjects);
	query_sort(hot->subjects, request->order);
	query_each(group, hot->subjects) {
		if (hot->rows.count == (request->top ?: request->usual_rows) ||
		    !is_worth_a_row(data, request, &group))
			break;
		table_intern(&hot->rows,
			     &(struct hot_row){ query_find(hot->subjects, group.values), group.rank,
						query_create(DETAIL_KEYS, NULL) });
	}
}

static void gather_details(struct hot_data *hot, const struct query *data,
			   const struct hot_request *request)
{
	query_each(group, data) {
		if (!is_in_view(data, request, group.values))
			continue;
		const struct totals *subject =
			query_find(hot->subjects, subject_of(data, request->view, group).values);
		const struct hot_row *row = table_find(&hot->rows, &subject);

		/* All the lines of a library that one line of the user's leads to count as one. */
		if (group.values[KEY_OWN_SRCLINE].known)
			group.values[KEY_SRCLINE] = (struct key_value){ 0 };
		if (row)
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

void hot_data_init(struct hot_data *hot, const struct query *data,
		   const struct hot_request *request)
{
	*hot = (struct hot_data){ query_create(SUBJECT_KEYS, NULL), TABLE(struct hot_row, rank),
				  0 };
	choose_rows(hot, data, request);
	gather_details(hot, data, request);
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
	struct query *lines = query_regroup(
		row->detail, KEYS(KEY_SYMBOL, KEY_DSO, KEY_SRCLINE, KEY_OWN_SRCLINE, KEY_CALLER));

	query_group(functions, 0, place);
	const struct totals *hottest = query_find(functions, place->values);

	for (size_t i = 0;
	     query_group(lines, i, place) && query_find(functions, place->values) != hottest;)
		i++;
	return lines;
}

const char *hot_row_locality(const struct hot_row *row)
{
	scoped_query *parts = query_regroup(row->detail, KEYS(KEY_LOCALITY));
	uint64_t known_weight = 0;

	query_each(part, parts)
		known_weight += part.values[KEY_LOCALITY].known ? part.totals.weight : 0;
	if (2 * known_weight < parts->total.weight)
		return NULL;
	query_each(part, parts)
		if (part.values[KEY_LOCALITY].known &&
		    percent_of(part.totals.weight, known_weight) >= PREVAILING_PERCENT)
			return word_of(&locality_words, part.values[KEY_LOCALITY].number);
	return "mixed";
}

static void add_typed_shares(struct type_coverage *coverage, const struct query *data)
{
	query_each(group, data) {
		struct typed_share *share = is_of_kernel(group.values[KEY_DSO])
						    ? &coverage->kernel
						    : &coverage->programs;

		if (is_stack_operation(group.values)) {
			coverage->stack_operation_weight += group.totals.weight;
		} else if (touches_data(group.values)) {
			share->weight += group.totals.weight;
			share->typed_weight +=
				group.values[KEY_TYPE].known ? group.totals.weight : 0;
		}
	}
}

void type_coverage_init(struct type_coverage *coverage, const struct query *data)
{
	*coverage = (struct type_coverage){ .reasons = query_create(KEYS(KEY_TYPE_MISS), NULL),
					    .lacking = query_create(
						    KEYS(KEY_DSO, KEY_DEBUG_PACKAGE), NULL) };
	add_typed_shares(coverage, data);
	query_each(group, data) {
		const struct key_value *values = group.values;

		if (!group.totals.samples || !touches_data(values) || is_stack_operation(values) ||
		    values[KEY_TYPE].known ||
		    (is_of_kernel(values[KEY_DSO]) && coverage->programs.weight))
			continue;
		query_add_values(coverage->reasons, values, &group.totals);
		if (values[KEY_TYPE_MISS].number == TYPE_MISS_NO_DEBUG_INFO &&
		    values[KEY_DSO].known && !is_assembly(values))
			query_add_values(coverage->lacking, values, &group.totals);
	}
	query_sort(coverage->reasons, ORDER_WEIGHT);
	query_sort(coverage->lacking, ORDER_WEIGHT);
}

void type_coverage_deinit(struct type_coverage *coverage)
{
	query_destroy(coverage->reasons);
	query_destroy(coverage->lacking);
}
