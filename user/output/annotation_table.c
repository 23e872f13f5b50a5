#include "output/annotation_table.h"

#include <sys/param.h>

#include "output/brief_name.h"
#include "output/grid.h"
#include "output/heading.h"
#include "util/scope.h"

enum {
	SHORT_INSNS = 48, /* so many are never folded */
	CONTEXT_INSNS = 4,
	LEAST_FOLDED = 4,
	LEAST_HOT_INSNS = 5,
	HOT_LINES = 8,
	HOT_PERCENT = 1,
	HOTTER_PERCENT = 10,
	PIPE_WIDTH = 160,
};

struct table_printer {
	const struct profile *profile;
	const struct annotated_function *function;
	struct grid grid;
	const struct annotated_insn *last; /* that got a row; NULL after a fold */
	name_id symbol;			   /* of the part that is being printed */
};

static void add_share(struct table_printer *printer, const struct totals *totals)
{
	double percent = percent_of(totals->weight, printer->function->totals.weight);

	grid_text(&printer->grid,
		  percent >= HOTTER_PERCENT ? STYLE_BAD
		  : percent >= HOT_PERCENT  ? STYLE_WARM
					    : STYLE_DIM,
		  totals->samples ? format_percent(percent).text : NULL);
}

static char *data_text(const struct profile *profile, const struct annotated_insn *insn)
{
	struct key_value values[KEY_COUNT];

	for (enum key key = 0; key < KEY_COUNT; key++)
		if (key_infos[key].topic == TOPIC_DATA)
			values[key] = key_value_of(key, profile, &insn->row);
	if (!values[KEY_TYPE].known)
		return str_copy(values[KEY_DATA].text);
	scoped_free char *type = brief_type(values[KEY_TYPE].text);

	if (!values[KEY_FIELD].known && values[KEY_VIA].known)
		return brief_via(type, values[KEY_VIA].text);
	scoped_free char *field = brief_field(values[KEY_FIELD].text);

	return typed_data_name(type, field, values[KEY_VARIABLE].text);
}

static void add_data(struct table_printer *printer, const struct annotated_insn *insn)
{
	scoped_free char *text = data_text(printer->profile, insn);
	scoped_query *all = insn->samples ? query_regroup(insn->samples, KEYS(KEY_DATA)) : NULL;
	size_t known = 0;

	if (all)
		query_each(group, all)
			known += group.values[KEY_DATA].known;
	if (text && known > 1)
		grid_cell(&printer->grid, STYLE_NAME, "%s and %zu more", text, known - 1);
	else
		grid_text(&printer->grid, insn->samples ? STYLE_NAME : STYLE_DIM, text);
}

/* "4K", or "4K 70%, 2M 30%", of the samples for which the key is known. */
static void add_split(struct table_printer *printer, const struct query *samples, enum key key)
{
	scoped_query *values = samples ? query_regroup(samples, KEYS(key)) : NULL;
	const struct key_value unknown[KEY_COUNT] = { 0 };
	char text[64] = "";

	if (!values) {
		grid_text(&printer->grid, STYLE_PLAIN, NULL);
		return;
	}
	const struct totals *lacking = query_find(values, unknown);
	uint64_t known = values->total.weight - (lacking ? lacking->weight : 0);

	query_each(group, values) {
		scoped_free char *word = key_value_format(key, group.values[key]);
		double percent = percent_of(group.totals.weight, known);
		size_t used = strlen(text);

		if (word && percent >= HOTTER_PERCENT)
			snprintf(text + used, sizeof(text) - used, "%s%s%s%s", used ? ", " : "",
				 word, percent > 90 ? "" : " ",
				 percent > 90 ? "" : format_percent(percent).text);
	}
	grid_text(&printer->grid, STYLE_PLAIN, text);
}

/* With no indentation, and one space for each run of blanks. */
static char *source_text(const struct profile *profile, const struct annotated_line *line)
{
	const char *text = profile_text(profile, line->text) ?: "";
	char *copy = mem_alloc(strlen(text) + 1, 1), *out = copy;

	while (*(text += strspn(text, " \t"))) {
		size_t length = strcspn(text, " \t");

		out = mempcpy(out == copy ? out : stpcpy(out, " "), text, length);
		text += length;
	}
	return copy;
}

static char *line_name(const struct profile *profile, name_id file, uint32_t number)
{
	return str_format("%s:%u", basename(profile_text(profile, file) ?: "?"), number);
}

static char *inlining_note(const struct table_printer *printer, const struct annotated_insn *insn)
{
	const struct profile *profile = printer->profile;
	const struct annotated_line *home = table_at(&printer->function->lines, insn->home);
	const struct profile_frame *frame = table_at(&profile->frames, insn->frame);
	const struct profile_frame *outer = table_at(&profile->frames, frame->outer);

	if (!outer)
		return str_copy("");
	scoped_free char *name = brief_function(profile_text(profile, frame->function) ?: "?");
	scoped_free char *call = insn->home == insn->line
					 ? line_name(profile, outer->file, outer->line)
					 : line_name(profile, home->file, home->number);

	return str_format("  [%s, inlined at %s]", name, call);
}

static void add_note(struct table_printer *printer, const struct totals *totals, enum style style,
		     const char *text)
{
	add_share(printer, totals ?: &(struct totals){ 0 });
	grid_span(&printer->grid, style, text);
}

static void add_source(struct table_printer *printer, const struct annotated_insn *insn)
{
	const struct annotated_line *line = table_at(&printer->function->lines, insn->line);

	if (printer->last ? printer->last->frame == insn->frame : !line)
		return;
	if (!line) {
		add_note(printer, NULL, STYLE_DIM, "(no line)");
		return;
	}
	scoped_free char *name = line_name(printer->profile, line->file, line->number);
	scoped_free char *source = source_text(printer->profile, line);
	scoped_free char *inlining = inlining_note(printer, insn);
	scoped_free char *text =
		str_format("%s%s%s%s", name, *source ? "  " : "", source, inlining);

	add_note(printer, NULL, STYLE_BOLD, text);
}

static void add_part(struct table_printer *printer, const struct annotated_insn *insn,
		     const struct profile_site *site)
{
	if (site->symbol && site->symbol != printer->symbol) {
		scoped_free char *title =
			str_format("%s:", profile_text(printer->profile, site->symbol));

		add_note(printer, NULL, STYLE_NAME, title);
		printer->symbol = site->symbol;
		printer->last = NULL;
	} else if (insn->follows_gap && printer->last) {
		add_note(printer, NULL, STYLE_DIM, "…");
	}
}

static void add_insn(struct table_printer *printer, const struct annotated_insn *insn)
{
	const struct profile_site *site = table_at(&printer->profile->sites, insn->site);
	struct grid *grid = &printer->grid;

	add_part(printer, insn, site);
	if (insn->before.samples)
		add_note(printer, &insn->before, STYLE_DIM,
			 insn->before_miss == TYPE_MISS_STACK_OPERATION
				 ? "(on the return from that call)"
				 : "(on one of the ways that lead to the next instruction)");
	add_source(printer, insn);
	add_share(printer, &insn->totals);
	grid_cell(grid, STYLE_DIM, "+0x%x", site->symbol_offset);
	grid_text(grid, insn->samples ? STYLE_PLAIN : STYLE_DIM,
		  profile_text(printer->profile, insn->text));
	add_data(printer, insn);
	add_split(printer, insn->samples, KEY_PAGE_SIZE);
	add_split(printer, insn->samples, KEY_LOCALITY);
	add_split(printer, insn->measured, KEY_LEVEL);
	add_split(printer, insn->measured, KEY_TLB);
	grid_text(grid, STYLE_PLAIN,
		  insn->measured && insn->measured->total.latency_samples
			  ? format_count((uint64_t)totals_latency(&insn->measured->total)).text
			  : NULL);
	printer->last = insn;
}

static void add_fold(struct table_printer *printer, const struct annotated_insn *first,
		     size_t count)
{
	scoped_free char *text = str_format("… %s %s", format_count(count).text,
					    first->text ? "instructions" : "locations");
	struct totals totals = { 0 };

	for (const struct annotated_insn *insn = first; insn < first + count; insn++) {
		totals_add(&totals, &insn->totals);
		totals_add(&totals, &insn->before);
	}
	add_note(printer, &totals, STYLE_DIM, printer->function->is_partial ? "…" : text);
	printer->last = NULL;
}

static uint64_t weight_at(const struct annotated_insn *insn)
{
	return insn->totals.weight + insn->before.weight;
}

static int compare_heaviest_first(const void *left, const void *right)
{
	return compare_numbers(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* A flat function has no instruction with 1%, and still shows its heaviest. */
static uint64_t hot_weight(const struct annotated_function *function)
{
	size_t count = function->insns.count;
	scoped_free uint64_t *weights = mem_alloc(count, sizeof(*weights));

	for (size_t i = 0; i < count; i++)
		weights[i] = weight_at(&function->insns.items[i]);
	qsort(weights, count, sizeof(*weights), compare_heaviest_first);
	uint64_t usual = function->totals.weight / 100 * HOT_PERCENT;

	return MAX(weights[0] >= usual ? usual : weights[MIN(count, LEAST_HOT_INSNS) - 1], 1);
}

/* A flag for each instruction, and one that is set after the last. */
static bool *choose_shown(const struct annotated_function *function, bool all)
{
	size_t count = function->insns.count, context = function->miss ? 0 : CONTEXT_INSNS;
	bool *is_shown = mem_alloc(count + 1, sizeof(*is_shown));
	uint64_t hot = all || count <= SHORT_INSNS ? 0 : hot_weight(function);

	for (size_t i = 0; i < count; i++) {
		size_t first = i - MIN(i, context);

		if (weight_at(&function->insns.items[i]) >= hot)
			memset(is_shown + first, true, MIN(i + context + 1, count) - first);
	}
	is_shown[count] = true;
	return is_shown;
}

static void add_columns(struct grid *grid, enum unit unit, bool has_code)
{
	grid_column(grid, unit_title(unit), GRID_RIGHT);
	grid_column(grid, has_code ? "Offset" : "Sampled at", GRID_RIGHT);
	grid_column(grid, "Instruction", GRID_SHRINK | GRID_OPTIONAL);
	grid_column(grid, "Data", GRID_SHRINK | GRID_OPTIONAL);
	grid_column(grid, "Page", GRID_OPTIONAL);
	grid_column(grid, "Locality", GRID_OPTIONAL);
	grid_column(grid, "Level", GRID_OPTIONAL);
	grid_column(grid, "TLB", GRID_OPTIONAL);
	grid_column(grid, "Latency", GRID_RIGHT | GRID_OPTIONAL);
}

bool annotation_print_insns(const struct annotation *annotation,
			    const struct annotated_function *function, bool all, FILE *out)
{
	struct table_printer printer = {
		annotation->profile, function, { .width_limit = PIPE_WIDTH }, NULL, function->symbol
	};
	scoped_free bool *is_shown = choose_shown(function, all);
	bool has_folded = false;

	add_columns(&printer.grid, annotation->all->runs.unit, !function->miss);
	for (size_t at = 0, hidden; at < function->insns.count;) {
		for (hidden = 0; !is_shown[at + hidden];)
			hidden++;
		if (hidden < LEAST_FOLDED) {
			add_insn(&printer, &function->insns.items[at++]);
			continue;
		}
		add_fold(&printer, &function->insns.items[at], hidden);
		has_folded = true;
		at += hidden;
	}
	grid_print(&printer.grid, out);
	return has_folded;
}

static int compare_lines(const void *left, const void *right)
{
	const struct annotated_line *a = left, *b = right;

	return compare_numbers(b->home_totals.weight, a->home_totals.weight)
		       ?: compare_numbers(a->number, b->number);
}

static void add_line(struct table_printer *printer, const struct annotated_line *line)
{
	const struct annotated_insn *insn = &printer->function->insns.items[line->heaviest_insn];
	scoped_free char *name = line_name(printer->profile, line->file, line->number);
	scoped_free char *source = source_text(printer->profile, line);

	add_share(printer, &line->home_totals);
	grid_text(&printer->grid, STYLE_PLAIN, name);
	grid_text(&printer->grid, STYLE_PLAIN, source);
	add_data(printer, insn);
	add_split(printer, insn->samples, KEY_PAGE_SIZE);
	add_split(printer, insn->samples, KEY_LOCALITY);
}

void annotation_print_lines(const struct annotation *annotation,
			    const struct annotated_function *function, FILE *out)
{
	struct table_printer printer = { annotation->profile, function,
					 .grid.width_limit = PIPE_WIDTH };
	VEC(struct annotated_line) hot = { 0 };

	table_each(const struct annotated_line, line, &function->lines)
		if (function->insns.count > SHORT_INSNS &&
		    percent_of(line->home_totals.weight, function->totals.weight) >= HOT_PERCENT)
			vec_push(&hot, *line);
	if (!hot.count)
		return;
	vec_sort(&hot, compare_lines);
	grid_column(&printer.grid, unit_title(annotation->all->runs.unit), GRID_RIGHT);
	grid_column(&printer.grid, "Line", GRID_LEFT);
	grid_column(&printer.grid, "Source", GRID_SHRINK | GRID_OPTIONAL | GRID_FAVOURED);
	grid_column(&printer.grid, "Heaviest access", GRID_SHRINK | GRID_OPTIONAL);
	grid_column(&printer.grid, "Page", GRID_OPTIONAL);
	grid_column(&printer.grid, "Locality", GRID_OPTIONAL);
	for (size_t i = 0; i < MIN(hot.count, HOT_LINES); i++)
		add_line(&printer, &hot.items[i]);
	grid_print(&printer.grid, out);
	fputc('\n', out);
	vec_free(&hot);
}
