#include "analysis/diff_side.h"

#include <math.h>

void diff_side_init(struct diff_side *side, struct key_list keys, const struct filter *filter)
{
	*side = (struct diff_side){ .rows = query_create(keys, filter) };
	/* A type keeps its row when a new build changes its layout. */
	side->rows->types_by_name = true;
	if (renames_apply_to(&keys))
		binary_names_init(&side->names, filter);
}

void diff_side_clear(struct diff_side *side)
{
	query_destroy(side->rows);
	binary_names_clear(&side->names);
}

unsigned int diff_side_parts(const struct diff_side *side)
{
	return key_list_parts(&side->rows->keys) | filter_parts(side->rows->filter);
}

/* Where the run does not say, a program was seen to start, and all that was sampled has ended. */
static bool is_whole_command(const struct profile *profile)
{
	enum answer told = profile->runs.items->whole_command;
	bool saw_start = false;

	if (told != ANSWER_UNKNOWN)
		return told == ANSWER_YES;
	table_each(const struct profile_process, process, &profile->processes) {
		if (!process->has_ended)
			return false;
		saw_start |= process->exec_count > 0;
	}
	return saw_start;
}

static bool is_of_other_host(const struct filter *filter, const struct profile *profile)
{
	const char *host = profile_text(profile, profile->runs.items->host);

	vec_each(condition, &filter->conditions)
		if (condition->key == KEY_HOST &&
		    same_text(condition->value.text, host) == condition->negated)
			return true;
	return false;
}

void diff_side_add(struct diff_side *side, const struct profile *profile)
{
	uint64_t before = side->rows->total.weight, sampled_ns = side->rows->runs.duration_ns;

	query_add(side->rows, profile);
	/* Its time would thin out the cores of the hosts that were asked for. */
	if (side->rows->filter && is_of_other_host(side->rows->filter, profile))
		side->rows->runs.duration_ns = sampled_ns;
	binary_names_add(&side->names, profile);
	side->profiles++;
	side->whole_commands += is_whole_command(profile);
	side->weight_squares += pow((double)(side->rows->total.weight - before), 2);
}
