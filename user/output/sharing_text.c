#include "output/sharing_output.h"

#include "output/grid.h"
#include "profile/keys.h"
#include "profile/own_frame.h"
#include "util/scope.h"

enum {
	DEFAULT_LINES = 5,
	FIELDS_SHOWN = 16,
	LOCATIONS_SHOWN = 2,
	RANGES_SHOWN = 3,
};

struct writer {
	const struct profile *profile;
	const struct sharing *sharing;
	FILE *out;
};

static const char *snoop_title(const struct sharing *sharing)
{
	return sharing->evidence == EVIDENCE_PEER ? "peer snoop" : "HITM";
}

static char *key_text(const struct writer *writer, enum key key, struct profile_row row)
{
	return key_value_format(key, key_value_of(key, writer->profile, &row));
}

/* "0-3,8", or only their number if that would be long or there are more. */
static void add_set_cell(struct grid *grid, const number_set *set, bool has_more)
{
	char text[RANGES_SHOWN * 24] = "";
	size_t used = 0, next = 0;

	for (int ranges = 0; next < set->count && ranges < RANGES_SHOWN; ranges++) {
		size_t first = next++;

		while (next < set->count && set->items[next] == set->items[next - 1] + 1)
			next++;
		used += snprintf(text + used, sizeof(text) - used, "%s%u", used ? "," : "",
				 set->items[first]);
		if (next - first > 1)
			used += snprintf(text + used, sizeof(text) - used, "-%u",
					 set->items[next - 1]);
	}
	if (next < set->count || has_more)
		grid_cell(grid, STYLE_PLAIN, "(%zu%s)", set->count ?: 1, has_more ? "+" : "");
	else
		grid_text(grid, STYLE_PLAIN, text);
}

static void add_count_cell(struct grid *grid, bool shown, uint64_t count)
{
	grid_text(grid, STYLE_PLAIN, shown ? format_count(count).text : NULL);
}

static void add_code_cell(const struct writer *writer, struct grid *grid,
			  const struct sharing_code *code)
{
	struct profile_row row = { .site = code->site, .stack = code->stack };
	scoped_free char *line =
		key_text(writer, KEY_OWN_SRCLINE, row) ?: key_text(writer, KEY_SRCLINE, row);
	scoped_free char *symbol = key_text(writer, line ? KEY_SYMBOL : KEY_SYMOFF, row);
	scoped_free char *image = key_text(writer, KEY_DSO, row);

	grid_cell(grid, STYLE_DIM, "%s  %s", symbol ?: image ?: "unknown", line ?: "");
}

static void declare_columns(struct grid *grid)
{
	static const char *const counts[] = { "Loads", "Stores", "Local", "Remote", "Cycles" };
	static const char *const users[] = { "Threads", "CPUs", "Nodes" };

	grid_column(grid, "Offset", GRID_RIGHT);
	grid_column(grid, "Field", GRID_SHRINK);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		grid_column(grid, counts[i], GRID_RIGHT | GRID_OPTIONAL);
	for (size_t i = 0; i < ARRAY_SIZE(users); i++)
		grid_column(grid, users[i], GRID_OPTIONAL);
	grid_column(grid, "Code", GRID_SHRINK);
}

static void add_field_row(const struct writer *writer, struct grid *grid,
			  const struct sharing_field *field)
{
	const struct sharing_counts *counts = &field->counts;
	uint64_t timed = counts->totals.latency_samples;
	bool snoops = writer->sharing->evidence != EVIDENCE_TIMER;

	grid_cell(grid, STYLE_PLAIN, "%u", field->offset);
	grid_text(grid, field->label ? STYLE_NAME : STYLE_DIM, field->label ?: "(no type)");
	add_count_cell(grid, true, counts->loads);
	add_count_cell(grid, writer->sharing->stores_measured || counts->stores, counts->stores);
	add_count_cell(grid, snoops, counts->local);
	add_count_cell(grid, snoops, counts->remote);
	add_count_cell(grid, timed, timed ? counts->totals.latency_cycles / timed : 0);
	add_set_cell(grid, &field->users.threads, field->users.has_more_threads);
	add_set_cell(grid, &field->users.cpus, false);
	add_set_cell(grid, &field->users.nodes, false);
	if (field->code.count)
		add_code_cell(writer, grid, field->code.items);
	else
		grid_text(grid, STYLE_DIM, "(written by another CPU)");
}

static const struct profile_frame *shown_frame(const struct profile *profile,
					       const struct sharing_code *code)
{
	const struct profile_site *site = table_at(&profile->sites, code->site);

	return profile_own_frame(profile, code->site, code->stack)
		       ?: table_at(&profile->frames, site ? site->frame : 0);
}

static bool has_symbol(const struct profile *profile, const struct sharing_code *code)
{
	return key_value_of(KEY_SYMBOL, profile, &(struct profile_row){ .site = code->site }).known;
}

static bool same_source_line(const struct profile *profile, const struct sharing_code *a,
			     const struct sharing_code *b)
{
	const struct profile_frame *first = shown_frame(profile, a),
				   *second = shown_frame(profile, b);

	if (!first && !second)
		return !has_symbol(profile, a) && !has_symbol(profile, b);
	return first && second && first->file == second->file && first->line == second->line;
}

static void add_other_locations(const struct writer *writer, struct grid *grid,
				const struct sharing_field *field)
{
	size_t shown = 1;

	for (size_t i = 1; i < field->code.count && shown < LOCATIONS_SHOWN; i++) {
		if (same_source_line(writer->profile, field->code.items, &field->code.items[i]))
			continue;
		for (size_t column = 1; column < grid->columns.count; column++)
			grid_text(grid, STYLE_PLAIN, NULL);
		add_code_cell(writer, grid, &field->code.items[i]);
		shown++;
	}
}

static bool is_among_heaviest(const struct sharing_line *line, const struct sharing_field *field)
{
	size_t heavier = 0;

	vec_each(other, &line->fields)
		heavier += other->counts.totals.samples > field->counts.totals.samples;
	return heavier < FIELDS_SHOWN;
}

static void write_title(const struct writer *writer, const struct sharing_line *line, size_t rank)
{
	static const char *const kinds[] = {
		[SHARING_UNKNOWN] = "Contention",
		[SHARING_FALSE] = "False sharing",
		[SHARING_TRUE] = "True sharing",
	};
	struct profile_row row = { .process = line->process };
	scoped_free char *comm = key_text(writer, KEY_COMM, row);
	scoped_free char *pid = key_text(writer, KEY_PID, row);
	bool timer = writer->sharing->evidence == EVIDENCE_TIMER;

	text_print(writer->out, STYLE_BOLD, "%zu. %s", rank, kinds[line->kind]);
	text_print(writer->out, STYLE_PLAIN, " at %s in %s (pid %s",
		   format_address(line->address).text, comm ?: "unknown", pid ?: "unknown");
	if (line->pids.count > 1)
		fprintf(writer->out, " and %s%zu more",
			line->users.has_more_threads ? "at least " : "", line->pids.count - 1);
	fprintf(writer->out, "): %s of %s%s\n", format_percent(line->percent).text,
		timer ? "CPU time" : snoop_title(writer->sharing), timer ? "" : "s");
}

static void write_line(const struct writer *writer, const struct sharing_line *line, size_t rank)
{
	struct grid grid = { .indent = "   " };

	fputc('\n', writer->out);
	write_title(writer, line, rank);
	declare_columns(&grid);
	vec_each(field, &line->fields) {
		if (!is_among_heaviest(line, field))
			continue;
		add_field_row(writer, &grid, field);
		add_other_locations(writer, &grid, field);
	}
	grid_print(&grid, writer->out);
	text_paragraph(writer->out, "        ", "   Fix: %s", line->fix);
}

static void write_evidence(const struct sharing *sharing, FILE *out)
{
	if (sharing->evidence == EVIDENCE_TIMER) {
		text_paragraph(
			out, "",
			"Evidence: timer samples on a line that other CPUs use and write; weaker than a PMU's snoops.");
		return;
	}
	text_paragraph(out, "", "Evidence: %ss, %s local and %s remote.%s", snoop_title(sharing),
		       format_count(sharing->local).text, format_count(sharing->remote).text,
		       sharing->stores_measured ? "" : " Stores were not measured.");
}

static void write_heading(const struct sharing *sharing, FILE *out)
{
	size_t count = sharing->lines.count;

	if (!sharing->measured) {
		text_paragraph(out, "",
			       "Contention was not measured: none of the %s samples has %s. "
			       "Record with the timer:",
			       format_count(sharing->samples).text,
			       sharing->evidence == EVIDENCE_TIMER ? "the address of an access"
								   : "a snoop result");
		text_print(
			out, STYLE_NAME,
			"  sudo pgbpf --source timer -q -d 10 -o now.pgbpf && sudo pgbpf c2c now.pgbpf\n");
		return;
	}
	fprintf(out, "%s contended %u-byte line%s in %s sample%s.\n",
		count ? format_count(count).text : "No", sharing->line_bytes, plural(count),
		format_count(sharing->samples).text, plural(sharing->samples));
	write_evidence(sharing, out);
	if (sharing->lost_samples)
		fprintf(out, "%s samples of the least contended lines found no room.\n",
			format_count(sharing->lost_samples).text);
	if (sharing->lines_in_turns)
		text_paragraph(
			out, "",
			"Left out: %s line%s with %s of CPU time, which threads were only seen to use in turns.",
			format_count(sharing->lines_in_turns).text, plural(sharing->lines_in_turns),
			format_percent(sharing->percent_in_turns).text);
	vec_each(doubt, &sharing->doubts)
		text_paragraph(out, "", "%s", *doubt);
}

void sharing_write_text(const struct profile *profile, const struct sharing *sharing, size_t top,
			FILE *out)
{
	struct writer writer = { profile, sharing, out };
	size_t shown = 0;

	write_heading(sharing, out);
	for (; shown < sharing->lines.count && shown < (top ?: DEFAULT_LINES); shown++)
		write_line(&writer, &sharing->lines.items[shown], shown + 1);
	if (shown < sharing->lines.count)
		fprintf(out, "\n%zu more; --top shows them.\n", sharing->lines.count - shown);
	if (!shown)
		return;
	fputc('\n', out);
	text_paragraph(
		out, "",
		"A share is what a line has now, and not what a fix saves. Record again after it, and compare with `pgbpf diff`.");
}
