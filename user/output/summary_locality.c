/* The summary's lines on shares that are not what they seem. */
#include "output/brief_name.h"
#include "output/summary.h"
#include "output/text.h"
#include "util/scope.h"

enum {
	LEAST_CACHED_PERCENT = 20,
	LEAST_PERCENT = 5,
};

static double percent_with(const struct query *data, enum locality locality)
{
	uint64_t weight = 0;

	query_each(group, data)
		if (group.values[KEY_LOCALITY].number == locality &&
		    group.values[KEY_OP].number != OP_STACK)
			weight += group.totals.weight;
	return percent_of(weight, data->total.weight);
}

static void print_contended(const struct query *data, const struct report_options *options,
			    FILE *out)
{
	double percent = percent_with(data, LOCALITY_CONTENDED);

	if (percent < LEAST_PERCENT)
		return;
	text_paragraph(
		out, "  ",
		"Contended: %s of the time is on cache lines that threads take from each other.%s",
		format_percent(percent).text, options ? " To see them:" : "");
	if (!options)
		return;
	scoped_free char *command = command_on_inputs("c2c", &options->inputs, &options->where, 0);

	text_print(out, STYLE_NAME, "  %s\n", command);
}

static void print_cached(const struct query *data, FILE *out)
{
	double percent = percent_with(data, LOCALITY_CACHED);

	if (percent >= LEAST_CACHED_PERCENT)
		text_paragraph(
			out, "  ",
			"Cached: %s of the time is on too little data to miss. It goes to other work, such as arithmetic, mispredicted branches or earlier stores, and moving that data will not help.",
			format_percent(percent).text);
}

static void print_overlap(const struct overlaps *overlaps, uint64_t whole, FILE *out)
{
	struct overlap overlap;

	if (!overlaps_find_heaviest(overlaps, &overlap) ||
	    percent_of(overlap.parts[0].weight + overlap.parts[1].weight, whole) < LEAST_PERCENT)
		return;
	scoped_free char *function = brief_function(overlap.function);
	scoped_free char *first = brief_type(overlap.parts[0].data);
	scoped_free char *second = brief_type(overlap.parts[1].data);

	text_paragraph(
		out, "  ",
		"Overlap: in %s, %s (%s) and %s (%s) are loaded at the same time, so their misses overlap. One gets the time of both, and the smaller share may be the larger cost.",
		function, first, format_percent(percent_of(overlap.parts[0].weight, whole)).text,
		second, format_percent(percent_of(overlap.parts[1].weight, whole)).text);
}

void summary_print_locality(const struct query *data, const struct overlaps *overlaps,
			    const struct report_options *options, FILE *out)
{
	if (data->runs.unit != UNIT_CPU_TIME)
		return;
	print_contended(data, options, out);
	print_cached(data, out);
	print_overlap(overlaps, data->total.weight, out);
}
