#include <inttypes.h>
#include <sys/param.h>

#include "analysis/regroup.h"
#include "output/brief_name.h"
#include "output/grid.h"
#include "output/layout_output.h"
#include "profile/standard_library.h"
#include "util/scope.h"

enum {
	LONG_TYPE_FIELDS = 32,
	SHORTEST_FOLD = 3,
	USUAL_HOLDERS = 6,
	BAR_COLUMNS = 10,
	TABLE_COLUMNS = 140
};

struct printer {
	const struct layout *layout;
	struct grid grid;
	VEC(const char *) types; /* of the fields */
	uint64_t line;		 /* the cache line of the last row */
};

static void print_title(const struct layout *layout, enum unit unit, FILE *out)
{
	uint64_t lines = howmany(layout->bytes, layout->line_bytes),
		 samples = layout->heat.totals.samples;

	text_print(out, STYLE_BOLD, "%s", layout->name);
	if (layout_knows_size(layout, layout->bytes))
		fprintf(out, ": %s byte%s, %s cache line%s", format_count(layout->bytes).text,
			plural(layout->bytes), format_count(lines).text, plural(lines));
	else
		fputs(": size unknown", out);
	if (layout->hole_bytes + layout->padding_bytes)
		fprintf(out, ", %" PRIu64 " unused", layout->hole_bytes + layout->padding_bytes);
	fprintf(out, ". %s of all %s, in %s sample%s.\n\n", format_percent(layout->percent).text,
		unit == UNIT_CPU_TIME ? "CPU time" : word_of(&unit_words, unit),
		format_count(samples).text, plural(samples));
}

static void add_columns(struct printer *printer)
{
	struct grid *grid = &printer->grid;

	grid_column(grid, "Offset", GRID_RIGHT);
	grid_column(grid, "Size", GRID_RIGHT);
	grid_column(grid, "Field", GRID_SHRINK);
	grid_column(grid, "Type", GRID_SHRINK | GRID_OPTIONAL);
	grid_column(grid, "Share", GRID_RIGHT);
	grid_column(grid, NULL, GRID_LEFT);
	grid_column(grid, "Loads", GRID_RIGHT);
	grid_column(grid, "Stores", GRID_RIGHT);
	grid_column(grid, "Latency", GRID_RIGHT | GRID_OPTIONAL);
	vec_each(page, &printer->layout->heat.pages)
		grid_column(grid, page->page_bytes ? format_size(page->page_bytes).text : "?",
			    GRID_RIGHT);
}

static void add_heat(struct printer *printer, const struct field_heat *heat)
{
	double percent = percent_of(heat->totals.weight, printer->layout->heat.totals.weight);
	struct grid *grid = &printer->grid;

	grid_text(grid, STYLE_BOLD, format_percent(percent).text);
	grid_text(grid, STYLE_WARM, text_bar(percent, BAR_COLUMNS).text);
	grid_text(grid, STYLE_PLAIN, heat->loads ? format_count(heat->loads).text : "-");
	grid_text(grid, STYLE_PLAIN, heat->stores ? format_count(heat->stores).text : "-");
	if (heat->totals.latency_samples)
		grid_cell(grid, STYLE_PLAIN, "%.0f", totals_latency(&heat->totals));
	else
		grid_text(grid, STYLE_PLAIN, NULL);
	vec_each(column, &printer->layout->heat.pages) {
		uint64_t weight = 0;

		vec_each(page, &heat->pages)
			weight += page->page_bytes == column->page_bytes ? page->totals.weight : 0;
		grid_text(grid, STYLE_PLAIN,
			  format_percent(percent_of(weight, heat->totals.weight)).text);
	}
}

static void add_size(struct printer *printer, enum style style, uint64_t bytes)
{
	if (layout_knows_size(printer->layout, bytes))
		grid_cell(&printer->grid, style, "%" PRIu64, bytes);
	else
		grid_text(&printer->grid, style, NULL);
}

/* Starts a row, after a border if it lies on a later cache line. */
static void add_place(struct printer *printer, uint64_t offset, uint64_t bytes,
		      const struct profile_member *bit_field)
{
	struct grid *grid = &printer->grid;

	if (offset / printer->layout->line_bytes > printer->line) {
		printer->line = offset / printer->layout->line_bytes;
		grid_text(grid, STYLE_DIM, "──────");
		grid_text(grid, STYLE_DIM, "────");
		grid_cell(grid, STYLE_DIM, "cache line %" PRIu64, printer->line);
		grid_end_row(grid);
	}
	if (bit_field) {
		grid_cell(grid, STYLE_PLAIN, "%" PRIu64 ":%u", offset, bit_field->bit_offset);
		grid_cell(grid, STYLE_PLAIN, "%u bit%s", bit_field->bit_count,
			  plural(bit_field->bit_count));
	} else {
		grid_cell(grid, STYLE_PLAIN, "%" PRIu64, offset);
		add_size(printer, STYLE_PLAIN, bytes);
	}
}

static void add_gap(struct printer *printer, uint64_t end, uint64_t bytes, int depth,
		    const char *what)
{
	if (!bytes)
		return;
	add_place(printer, end - bytes, bytes, NULL);
	grid_cell(&printer->grid, STYLE_DIM, "%*s(%s)", 2 * depth, "", what);
	grid_end_row(&printer->grid);
}

static void add_field(struct printer *printer, const struct layout_field *field)
{
	const struct profile_member *member = field->member;
	scoped_free char *type = field->type_name
					 ? brief_type_among(field->type_name, printer->types.items,
							    printer->types.count)
					 : NULL;

	add_gap(printer, member->offset + member->bit_offset / 8, field->hole_bytes, member->depth,
		"hole");
	add_place(printer, member->offset, member->bytes, member->bit_count ? member : NULL);
	grid_cell(&printer->grid, field->heat.totals.samples ? STYLE_NAME : STYLE_PLAIN, "%*s%s",
		  2 * member->depth, "", field->path ?: "(unnamed)");
	grid_text(&printer->grid, STYLE_DIM, type);
	if (field->heat.totals.samples)
		add_heat(printer, &field->heat);
	grid_end_row(&printer->grid);
}

static size_t cold_run(const field_list *fields, size_t first)
{
	size_t end = first;

	while (end < fields->count && !fields->items[end]->heat.totals.samples &&
	       fields->items[end]->member->depth == fields->items[first]->member->depth)
		end++;
	return end - first;
}

static void add_fold(struct printer *printer, const struct layout_field *const *fields,
		     size_t count)
{
	const struct profile_member *first = fields[0]->member, *last = fields[count - 1]->member;
	scoped_free char *what = str_format("%zu cold fields", count);
	uint64_t end = last->offset + last->bytes;

	add_gap(printer, end, end - MIN(first->offset - fields[0]->hole_bytes, end), first->depth,
		what);
}

/* Whether it folded any. */
static bool add_fields(struct printer *printer, bool all)
{
	field_list fields = { 0 };
	bool folded = false;

	vec_each(field, &printer->layout->fields)
		if (all || !field->is_in_cold_member) {
			vec_push(&fields, field);
			vec_push(&printer->types, field->type_name ?: "");
		}
	for (size_t at = 0, run; at < fields.count; at += run) {
		run = all || fields.count <= LONG_TYPE_FIELDS ? 0 : cold_run(&fields, at);
		if (run >= SHORTEST_FOLD) {
			add_fold(printer, &fields.items[at], run);
			folded = true;
		} else {
			add_field(printer, fields.items[at]);
			run = 1;
		}
	}
	vec_free(&fields);
	vec_free(&printer->types);
	return folded;
}

static void add_share(struct grid *grid, const struct layout *layout, uint64_t weight)
{
	grid_text(grid, STYLE_BOLD,
		  format_percent(percent_of(weight, layout->heat.totals.weight)).text);
}

static void print_holders(const struct layout *layout, bool all, FILE *out)
{
	size_t count = layout->holders.count, shown = all ? count : MIN(count, USUAL_HOLDERS);
	scoped_free const char **types = mem_alloc(shown, sizeof(*types));
	uint64_t alone = layout->heat.totals.weight, others = 0;
	struct grid grid = { .width_limit = TABLE_COLUMNS };

	grid_column(&grid, "Share", GRID_RIGHT);
	grid_column(&grid, "Held in", GRID_SHRINK);
	for (size_t i = 0; i < count; i++) {
		alone -= layout->holders.items[i].totals.weight;
		if (i < shown)
			types[i] = layout->holders.items[i].type;
		else
			others += layout->holders.items[i].totals.weight;
	}
	for (size_t i = 0; i < shown; i++) {
		scoped_free char *type = brief_type_among(types[i], types, shown);
		scoped_free char *path = brief_field(layout->holders.items[i].path);
		bool is_wrapper = is_placed_member(path);

		add_share(&grid, layout, layout->holders.items[i].totals.weight);
		grid_cell(&grid, STYLE_NAME, "%s%s%s", type, is_wrapper ? "" : ".",
			  is_wrapper ? "" : path);
	}
	if (others) {
		add_share(&grid, layout, others);
		grid_cell(&grid, STYLE_DIM, "(%zu more, which --all lists)", count - shown);
	}
	if (alone) {
		add_share(&grid, layout, alone);
		grid_text(&grid, STYLE_DIM, "(on its own, or in an array)");
	}
	fputc('\n', out);
	grid_print(&grid, out);
}

static void print_advice(const struct layout *layout, FILE *out)
{
	scoped(regrouping_free) struct regrouping regrouping;

	regrouping_find(layout, &regrouping);
	scoped_free char *advice = regrouping_advice(&regrouping, layout);

	if (advice) {
		fputc('\n', out);
		text_paragraph(out, "  ", "%s", advice);
	}
}

static void print_layout(const struct layout *layout, enum unit unit, bool all, FILE *out)
{
	struct printer printer = { .layout = layout, .grid.width_limit = TABLE_COLUMNS };

	print_title(layout, unit, out);
	add_columns(&printer);
	bool folded = add_fields(&printer, all);

	add_gap(&printer, layout->bytes, layout->padding_bytes, 0, "padding");
	grid_text(&printer.grid, STYLE_PLAIN, NULL);
	add_size(&printer, STYLE_BOLD, layout->bytes);
	grid_text(&printer.grid, STYLE_BOLD, "in all");
	grid_text(&printer.grid, STYLE_PLAIN, NULL);
	add_heat(&printer, &layout->heat);
	grid_print(&printer.grid, out);
	if (folded)
		text_print(out, STYLE_DIM, "--all lists every field.\n");
	if (layout->holders.count)
		print_holders(layout, all, out);
	print_advice(layout, out);
}

void layouts_print(const struct type_uses *uses, const struct key_value *types, size_t count,
		   bool all, FILE *out)
{
	struct layout layout;

	for (size_t i = 0; i < count; i++) {
		layout_build(uses, types[i], &layout);
		fputs(i ? "\n" : "", out);
		print_layout(&layout, uses->unit, all, out);
		layout_free(&layout);
	}
}
