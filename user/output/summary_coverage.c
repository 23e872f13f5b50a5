/* The summary's lines on how much has a type, and on what would type the rest. */
#include "output/share.h"
#include "output/summary.h"
#include "util/linkage.h"
#include "util/scope.h"

enum {
	LEAST_PERCENT = 5, /* of what deserves a mention */
};

static struct short_text typed_percent(struct typed_share share)
{
	return share.typed_weight ? format_percent(percent_of(share.typed_weight, share.weight))
				  : (struct short_text){ "none" };
}

/* The kernel nearly always has types, which must not flatter the programs. */
static void print_shares(const struct type_coverage *coverage, const struct query *data, FILE *out)
{
	struct typed_share first =
		coverage->programs.weight ? coverage->programs : coverage->kernel;
	bool has_both = coverage->programs.weight && coverage->kernel.weight;
	bool is_faults = data->runs.unit == UNIT_FAULTS;
	double pushes = percent_of(coverage->stack_operation_weight, data->total.weight);
	scoped_free char *of_kernel = has_both ? str_format(", and %s in the kernel",
							    typed_percent(coverage->kernel).text)
					       : NULL;
	struct share_list list = { "", 0 };

	query_each(group, coverage->reasons)
		share_list_add(&list, has_both ? 2 : 3,
			       word_of(&type_miss_words, group.values[KEY_TYPE_MISS].number)
				       ?: "other",
			       percent_of(group.totals.weight, first.weight));
	if (first.weight)
		text_paragraph(out, "  ", "Typed: %s of %s%s%s%s%s%s.", typed_percent(first).text,
			       is_faults ? "faults" : "loads and stores",
			       has_both ? " in user space" : "", list.count ? " (" : "", list.text,
			       list.count ? ")" : "", of_kernel ?: "");
	if (pushes >= LEAST_PERCENT && !is_faults)
		text_paragraph(out, "  ", "Pushes and pops, with %s of all samples, have no rows.",
			       format_percent(pushes).text);
}

void summary_note_contained(struct names *packages, const struct profile *profile)
{
	table_each(const struct profile_row, row, &profile->rows) {
		const struct profile_process *process = table_at(&profile->processes, row->process);

		if (process && process->container)
			names_add(packages, key_value_of(KEY_DEBUG_PACKAGE, profile, row).text);
	}
}

/* `after_plain` says that "debug info for" has just been said. */
static char *describe_cure(const struct key_value *values, const struct names *contained,
			   bool after_plain)
{
	const char *package = values[KEY_DEBUG_PACKAGE].text, *dso = values[KEY_DSO].text;

	if (!package)
		return str_format("%s%s", after_plain ? "" : "debug info for ", dso);
	return str_format("%s for %s%s", package, dso,
			  names_find(contained, package) ? " in its container" : "");
}

/* Only a distribution's binaries are on its debuginfod server. */
static void print_cure(const struct type_coverage *coverage, const struct names *contained,
		       FILE *out)
{
	uint64_t whole = coverage->programs.weight ?: coverage->kernel.weight;
	scoped_free char *first = NULL, *second = NULL;
	const char *first_dso = NULL;
	bool is_packaged = false;

	query_each(group, coverage->lacking) {
		if (second || percent_of(group.totals.weight, whole) < LEAST_PERCENT)
			break;
		if (same_text(first_dso, group.values[KEY_DSO].text))
			continue;
		char *cure = describe_cure(group.values, contained, first && !is_packaged);

		*(first ? &second : &first) = cure;
		first_dso = group.values[KEY_DSO].text;
		is_packaged |= group.values[KEY_DEBUG_PACKAGE].known;
	}
	if (first)
		text_paragraph(out, "  ", "Install %s%s%s, or give %s.", first,
			       second ? " and " : "", second ?: "",
			       is_packaged && can_load_libraries() ? "--debuginfod"
								   : "--debug-dir");
}

void summary_print_coverage(const struct query *data, const struct names *contained, FILE *out)
{
	scoped(type_coverage_deinit) struct type_coverage coverage;

	type_coverage_init(&coverage, data);
	print_shares(&coverage, data, out);
	print_cure(&coverage, contained, out);
}
