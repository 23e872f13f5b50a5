#include <errno.h>

#include "cli/inputs.h"
#include "cli/report_options.h"
#include "output/diff_output.h"
#include "util/log.h"

static const struct option_spec specs[] = {
	{ "sort", 's', "KEYS", "the keys to compare by (comm,type,field,page_size)",
	  OPTION(keys, struct report_options, sort) },
	WHERE_OPTION(struct report_options, where),
	{ "top", 0, "N", "only the N largest changes", OPTION(count, struct report_options, top) },
	FORMAT_OPTION(struct report_options, format),
	{ 0 },
};

static void add_profile(void *query, const struct profile *profile)
{
	query_add(query, profile);
}

static int load(char *path, struct query *query, struct left_out *left_out)
{
	unsigned int parts = PART_ROWS | key_list_parts(&query->keys) | filter_parts(query->filter);
	int error;

	/* A type keeps its row when a new build changes its layout. */
	query->types_by_name = true;
	error = inputs_each((struct operands){ (char *[]){ path, NULL }, 1 },
			    &(struct input_options){ .left_out = left_out }, parts, add_profile,
			    query);
	query_sort(query, ORDER_WEIGHT);
	return error;
}

static int check_units(const struct query *old, const struct query *new, char **paths)
{
	if (old->runs.unit == new->runs.unit)
		return 0;
	return fail(
		-EINVAL,
		"cannot compare %s, which counts %s, with %s, which counts %s. Record both with the same --source.",
		paths[0], word_of(&unit_words, old->runs.unit), paths[1],
		word_of(&unit_words, new->runs.unit));
}

static int run(int argc, char **argv)
{
	struct report_options options = { 0 };
	struct option_group groups[] = { { "Options", specs, &options }, { 0 } };
	char **paths = options_parse(&diff_command, groups, argc, argv).items;
	struct key_list keys = options.sort.count
				       ? options.sort
				       : KEYS(KEY_COMM, KEY_TYPE, KEY_FIELD, KEY_PAGE_SIZE);
	struct query *old = query_create(keys, &options.where),
		     *new = query_create(keys, &options.where);
	int error = load(paths[0], old, &options.left_out) ?: load(paths[1], new, &options.left_out) ?: check_units(old, new, paths);

	if (!error)
		diff_print(old, new, &options, stdout);
	query_destroy(old);
	query_destroy(new);
	left_out_clear(&options.left_out);
	filter_clear(&options.where);
	return error;
}

const struct command diff_command = {
	.name = "diff",
	.operands = "OLD NEW",
	.summary = "compare two profiles, with noise marked as such",
	.description = "OLD and NEW are each a snapshot, a folder of them, or a perf.data file.\n",
	.examples = "  pgbpf diff before.pgbpf after.pgbpf --sort type,page_size\n"
		    "  pgbpf diff monday/ tuesday/ --sort symbol --where comm=orderd\n",
	.run = run,
	.least_operands = 2,
	.most_operands = 2,
};
