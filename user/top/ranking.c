#include "top/ranking.h"

#include <sys/param.h>

#include "output/summary.h"
#include "top/terminal.h"
#include "util/scope.h"

struct part {
	uint64_t id;

	uint64_t weight;
	size_t rank; /* of one of its groups */
};

bool path_holds(const struct path *path, const struct key_value *values)
{
	for (size_t i = 0; i < path->count; i++)
		if (subject_id(path->steps[i].level, values) != path->steps[i].id)
			return false;
	return true;
}

static char *shown_name(enum level level, const struct key_value *values, bool is_brief)
{
	scoped_free char *name = subject_name(level, values, is_brief);

	return terminal_text(name);
}

static struct ranked *row_of(struct ranking *ranking, uint64_t id, bool *is_new)
{
	struct ranked *row = table_put(&ranking->all, &id, is_new);

	if (*is_new) {
		row->accesses = query_create(KEYS(KEY_PAGE_SIZE, KEY_LOCALITY, KEY_TLB), NULL);
		row->parts = TABLE(struct part, weight);
	}
	return row;
}

static enum level level_of_part(enum level level, const struct key_value *values)
{
	return is_known_by_data(level) ? TOP_DATA : subject_next_level(level, values);
}

static void add_part(struct ranked *row, enum level level, const struct query_group *group)
{
	enum level inner = level_of_part(level, group->values);

	/* Code with no name competes too, or a function with 1% would pass for the hottest. */
	if (inner != TOP_CODE && !subject_is_known(inner, group->values))
		return;
	uint64_t id = subject_id(inner, group->values);
	struct part *part = table_put(&row->parts, &id, NULL);

	part->weight += group->totals.weight;
	part->rank = group->rank;
}

static void add_access(struct ranking *ranking, struct ranked *row, const struct query_group *group)
{
	struct key_value size = group->values[KEY_PAGE_SIZE];

	query_add_values(row->accesses, group->values, &group->totals);
	ranking->sizes |= page_size_bit(size);
	if (size.known)
		row->weights[page_is_huge(size.number) ? BY_HUGE_PAGES : BY_BASE_PAGES] +=
			group->totals.weight;
	if (group->values[KEY_LOCALITY].number == LOCALITY_SCATTERED)
		row->weights[BY_SCATTERED] += group->totals.weight;
}

static void add_group(struct ranking *ranking, enum level level, const struct query_group *group)
{
	const struct key_value *values = group->values;
	bool is_new;
	struct ranked *row = row_of(ranking, subject_id(level, values), &is_new);

	if (is_new) {
		row->name = shown_name(level, values, true);
		row->whole_name = shown_name(level, values, false);
		row->is_known = subject_is_known(level, values);
		row->next_level = TOP_CODE;
	}
	row->next_level = MIN(row->next_level, subject_next_level(level, values));
	totals_add(&ranking->total, &group->totals);
	totals_add(&row->totals, &group->totals);
	row->weights[BY_SHARE] += group->totals.weight;
	/* The kernel's own memory is mostly on huge pages, which would flatter the service. */
	if (level == TOP_SERVICES && is_kernel_data(values))
		return;
	add_part(row, level, group);
	if (touches_data(values))
		add_access(ranking, row, group);
}

void ranking_init(struct ranking *ranking, const struct query *data, const struct path *path,
		  enum level level)
{
	*ranking = (struct ranking){ .all = TABLE(struct ranked, name) };
	query_each(group, data)
		if (path_holds(path, group.values))
			add_group(ranking, level, &group);
}

void ranking_deinit(struct ranking *ranking)
{
	table_each(struct ranked, row, &ranking->all) {
		free(row->name);
		free(row->whole_name);
		query_destroy(row->accesses);
		table_clear(&row->parts);
	}
	table_clear(&ranking->all);
	vec_free(&ranking->rows);
}

void ranking_keep(struct ranking *ranking, const struct ranked *row)
{
	bool is_new;
	struct ranked *kept = row_of(ranking, row->id, &is_new);

	if (!is_new)
		return;
	kept->name = str_copy(row->name);
	kept->whole_name = str_copy(row->whole_name);
	kept->next_level = row->next_level;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct ranked *a = *(const struct ranked *const *)left;
	const struct ranked *b = *(const struct ranked *const *)right;
	enum ranking_order order = *(const enum ranking_order *)context;
	int result = order == BY_NAME ? strcasecmp(a->name, b->name)
				      : compare_numbers(b->weights[order], a->weights[order]);

	result = result ?: compare_numbers(b->totals.weight, a->totals.weight);
	result = result ?: strcmp(a->name, b->name);
	return result ?: compare_numbers(a->id, b->id);
}

void ranking_sort(struct ranking *ranking, enum ranking_order order, const char *text)
{
	ranking->rows.count = 0;
	table_each(const struct ranked, row, &ranking->all)
		if (strcasestr(row->whole_name, text) || strcasestr(row->name, text))
			vec_push(&ranking->rows, row);
	if (ranking->rows.count)
		qsort_r(ranking->rows.items, ranking->rows.count, sizeof(struct ranked *),
			compare_rows, &order);
}

char *ranked_hottest(const struct ranked *row, const struct query *data, enum level level)
{
	const struct part *hottest = NULL;
	struct query_group group;

	table_each(const struct part, part, &row->parts)
		if (!hottest || part->weight > hottest->weight)
			hottest = part;
	if (!hottest)
		return NULL;
	query_group(data, hottest->rank, &group);
	return shown_name(level_of_part(level, group.values), group.values, true);
}
