/*
 * Only the first access to a line waits for it, so samples show few of the fields that a path
 * needs. Moving those alone would leave the path on as many lines as before. So a sample counts for
 * each field that its path accesses.
 */
#include "analysis/regroup.h"

#include <inttypes.h>
#include <sys/param.h>

#include "profile/companions.h"
#include "profile/standard_library.h"
#include "util/scope.h"

enum {
	/* A field is hot if its paths have this much of the type's weight, and enough samples. */
	HOT_PERCENT = 3,
	HOT_SAMPLES = 5,
	WARM_PERCENT = 1,   /* is enough where the hot ones leave room */
	LEAST_SAMPLES = 30, /* that wait for the type; fewer are what any busy object gets */
	/* Hot fields may be left out if they are so many times lighter than the others. */
	LIGHTER_TIMES = 4,
	CACHED_PERCENT = 90,
	LARGEST_LINE_BYTES = 256, /* whatever a snapshot says */
};

/* What can be moved only as a whole. */
struct piece {
	const struct layout_field *field;
	uint64_t start, end;
	struct totals certain, possible;	   /* of the paths that access it; that may */
	uint64_t waiting_weight, contended_weight; /* of its own samples */
	const struct type_use *last_certain, *last_possible;
};

typedef VEC(struct piece) piece_list;

/* The alternatives of a union, or of a Rust enum. */
static bool has_overlapping_members(const struct layout_field *field,
				    const struct layout_field *end)
{
	const struct profile_member *last = NULL;

	for (const struct layout_field *inner = field + 1;
	     inner < end && inner->member->depth > field->member->depth; inner++) {
		const struct profile_member *member = inner->member;

		if (member->depth != field->member->depth + 1 || member->bit_count ||
		    !member->bytes)
			continue;
		if (last && member->offset < last->offset + last->bytes)
			return true;
		last = member;
	}
	return false;
}

static bool is_whole(const struct layout_field *field, const struct layout_field *end)
{
	return field + 1 == end || field[1].member->depth <= field->member->depth ||
	       strchr(field->path, '[') || is_standard_type(field->type_name ?: "") ||
	       has_overlapping_members(field, end);
}

static piece_list pieces_of(const struct layout *layout)
{
	const struct layout_field *end = layout->fields.items + layout->fields.count;
	piece_list pieces = { 0 };

	vec_each(field, &layout->fields) {
		const struct piece *last = vec_last(&pieces);

		if (field->path && !(last && path_lies_in(field->path, last->field->path)) &&
		    is_whole(field, end))
			vec_push(&pieces,
				 { field, .start = field->member->offset,
				   .end = field->member->offset + member_bytes(field->member) });
	}
	return pieces;
}

static void add_path(struct piece *piece, const struct type_use *use, bool is_certain)
{
	const struct type_use **last = is_certain ? &piece->last_certain : &piece->last_possible;

	if (*last != use)
		totals_add(is_certain ? &piece->certain : &piece->possible, &use->totals);
	*last = use;
}

/* Code with few samples has no locality of its own. That of the rest of the type may speak for it.
 */
static bool is_mostly_cached(const struct layout *layout)
{
	uint64_t known = 0, cached = 0;

	vec_each(placed, &layout->uses) {
		known += placed->use->locality ? placed->use->totals.weight : 0;
		cached += placed->use->locality == LOCALITY_CACHED ? placed->use->totals.weight : 0;
	}
	return percent_of(cached, known) >= CACHED_PERCENT;
}

/* A nearer place does nothing for data in the cache, and harms where threads contend. */
static bool waits_for_memory(const struct type_use *use, bool unknown_waits)
{
	return use->locality != LOCALITY_CACHED && use->locality != LOCALITY_CONTENDED &&
	       (use->locality || unknown_waits) && !use->is_in_library;
}

/* An access to several bit-fields at once is known by their holder. */
static bool falls_on(const struct field_use *placed, const struct piece *piece)
{
	const char *path = placed->field ? placed->field->path : NULL;

	return path && (path_lies_in(path, piece->field->path) ||
			(path_lies_in(piece->field->path, path) &&
			 placed->use->offset - piece->start < piece->end - piece->start));
}

static void add_use(piece_list *pieces, const struct field_use *placed, bool waits)
{
	const struct type_use *use = placed->use;
	const char *companions = waits ? placed->companions : NULL;

	vec_each(piece, pieces) {
		if (!falls_on(placed, piece))
			continue;
		if (use->locality == LOCALITY_CONTENDED)
			piece->contended_weight += use->totals.weight;
		if (waits) {
			piece->waiting_weight += use->totals.weight;
			add_path(piece, use, true);
		}
	}
	for (struct companion range; companions_next(&companions, &range);)
		vec_each(piece, pieces)
			if (use->holder_offset + piece->start < range.offset + range.bytes &&
			    range.offset < use->holder_offset + piece->end)
				add_path(piece, use, range.is_certain);
}

/* Returns the samples that wait for memory. */
static uint64_t add_uses(piece_list *pieces, const struct layout *layout)
{
	bool unknown_waits = !is_mostly_cached(layout);
	uint64_t samples = 0;

	vec_each(placed, &layout->uses) {
		bool waits = waits_for_memory(placed->use, unknown_waits);

		add_use(pieces, placed, waits);
		samples += waits ? placed->use->totals.samples : 0;
	}
	return samples;
}

/* A piece that is larger than a line cannot be brought nearer. */
static bool has_heat(const struct layout *layout, const struct piece *piece, struct totals paths,
		     double percent)
{
	return percent_of(paths.weight, layout->heat.totals.weight) >= percent &&
	       paths.samples >= HOT_SAMPLES && piece->end > piece->start &&
	       piece->end - piece->start <= MIN(layout->line_bytes, LARGEST_LINE_BYTES) &&
	       piece->contended_weight <= piece->waiting_weight;
}

static int by_place(const void *left, const void *right)
{
	return compare_numbers(*(const struct layout_field *const *)left,
			       *(const struct layout_field *const *)right);
}

static int heaviest_first(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;

	return compare_numbers(b->certain.weight, a->certain.weight) ?: compare_numbers(b->possible.weight, a->possible.weight) ?: by_place(&a->field, &b->field);
}

/* The bytes and the lines that some pieces take. Bit-fields and a union's members overlap. */
struct footprint {
	struct table bytes, lines;
};

static struct footprint footprint_create(void)
{
	return (struct footprint){ TABLE_SET(uint64_t), TABLE_SET(uint64_t) };
}

static void footprint_clear(struct footprint *footprint)
{
	table_clear(&footprint->bytes);
	table_clear(&footprint->lines);
}

static void footprint_add(struct footprint *footprint, const struct piece *piece,
			  uint64_t line_bytes)
{
	for (uint64_t at = piece->start; at < piece->end; at++) {
		table_intern(&footprint->bytes, &at);
		table_intern(&footprint->lines, &(uint64_t){ at / line_bytes });
	}
}

static bool has_room(const struct regrouping *regrouping, const struct layout *layout,
		     const struct piece *piece, const struct footprint *taken)
{
	return !is_placed_member(piece->field->path) && !table_find(&taken->bytes, &piece->start) &&
	       taken->bytes.count + piece->end - piece->start <=
		       regrouping->needed_lines * layout->line_bytes;
}

/* One that lies on another line has no samples only because it is seldom accessed. */
static void add_optional(struct regrouping *regrouping, const struct layout *layout,
			 const piece_list *pieces, struct footprint *taken)
{
	uint64_t line_bytes = layout->line_bytes;

	vec_each(piece, pieces) {
		if (!has_heat(layout, piece, piece->possible, HOT_PERCENT) ||
		    !has_room(regrouping, layout, piece, taken) ||
		    !table_find(&taken->lines, &(uint64_t){ piece->start / line_bytes }) ||
		    !table_find(&taken->lines, &(uint64_t){ (piece->end - 1) / line_bytes }))
			continue;
		footprint_add(taken, piece, line_bytes);
		vec_push(&regrouping->optional, piece->field);
	}
	vec_sort(&regrouping->optional, by_place);
}

/* A line that is fetched beside another gets few samples, yet is waited for once that one is near.
 */
static void add_warm(struct regrouping *regrouping, const struct layout *layout,
		     const piece_list *pieces, struct footprint *taken)
{
	uint64_t optional_bytes = taken->bytes.count - regrouping->bytes;

	vec_each(piece, pieces) {
		if (!has_heat(layout, piece, piece->certain, WARM_PERCENT) ||
		    !has_room(regrouping, layout, piece, taken))
			continue;
		footprint_add(taken, piece, layout->line_bytes);
		vec_push(&regrouping->hot, piece->field);
		regrouping->is_written |= piece->field->heat.stores > 0;
	}
	regrouping->bytes = taken->bytes.count - optional_bytes;
	regrouping->lines = taken->lines.count;
}

/* Whether the hot ones among the first `count` pieces could lie on fewer lines. */
static bool try_heaviest(struct regrouping *regrouping, const struct layout *layout,
			 const piece_list *pieces, size_t count)
{
	scoped(footprint_clear) struct footprint all = footprint_create();
	scoped(footprint_clear) struct footprint fixed = footprint_create();

	for (const struct piece *piece = pieces->items; piece < pieces->items + count; piece++) {
		if (!has_heat(layout, piece, piece->certain, HOT_PERCENT))
			continue;
		bool is_fixed = is_placed_member(piece->field->path);
		field_list *list = is_fixed ? &regrouping->fixed : &regrouping->hot;

		vec_push(list, piece->field);
		footprint_add(&all, piece, layout->line_bytes);
		if (is_fixed)
			footprint_add(&fixed, piece, layout->line_bytes);
		regrouping->is_written |= piece->field->heat.stores > 0;
	}
	regrouping->bytes = all.bytes.count;
	regrouping->lines = all.lines.count;
	regrouping->needed_lines =
		MAX(howmany(regrouping->bytes, layout->line_bytes), fixed.lines.count);
	if (regrouping->lines <= regrouping->needed_lines) {
		regrouping_free(regrouping);
		return false;
	}
	if (regrouping->needed_lines == 1)
		vec_sort(&regrouping->hot, by_place);
	add_optional(regrouping, layout, pieces, &all);
	/* Last, so that their padding moves no hot one. */
	add_warm(regrouping, layout, pieces, &all);
	return true;
}

void regrouping_find(const struct layout *layout, struct regrouping *regrouping)
{
	*regrouping = (struct regrouping){ 0 };
	if (layout->is_runtimes || is_standard_type(layout->name))
		return;
	piece_list pieces = pieces_of(layout);
	bool has_enough = add_uses(&pieces, layout) >= LEAST_SAMPLES;

	vec_sort(&pieces, heaviest_first);
	/* Where all the hot fields gain nothing, those of the heaviest paths still may. */
	for (size_t count = pieces.count; has_enough && count; count--)
		if ((count == pieces.count || pieces.items[count].certain.weight * LIGHTER_TIMES <
						      pieces.items[count - 1].certain.weight) &&
		    try_heaviest(regrouping, layout, &pieces, count))
			break;
	vec_free(&pieces);
}

void regrouping_free(struct regrouping *regrouping)
{
	vec_free(&regrouping->hot);
	vec_free(&regrouping->optional);
	vec_free(&regrouping->fixed);
	*regrouping = (struct regrouping){ 0 };
}

static void print_fields(const char *before, const field_list *fields, const char *after, FILE *out)
{
	vec_each(field, fields)
		fprintf(out, "%s%s", field == fields->items ? before : ", ", (*field)->path);
	fputs(fields->count ? after : "", out);
}

char *regrouping_advice(const struct regrouping *regrouping, const struct layout *layout)
{
	char *advice = NULL;
	size_t length;

	if (!regrouping->hot.count)
		return NULL;
	FILE *out = mem_stream(&advice, &length);

	print_fields(regrouping->fixed.count ? "Move " : "Bring together ", &regrouping->hot,
		     regrouping->needed_lines > 1 && regrouping->hot.count > 1 ? " in this order"
									       : "",
		     out);
	print_fields(" next to ", &regrouping->fixed, "", out);
	fprintf(out,
		": these %" PRIu64 " hot bytes lie on %" PRIu64
		" cache lines, and would fit in %" PRIu64 ".",
		regrouping->bytes, regrouping->lines, regrouping->needed_lines);
	print_fields(" Take along ", &regrouping->optional,
		     ", which the same code accesses on some branches.", out);
	if (layout->is_reordered)
		fputs(" The compiler chose this order; in Rust, #[repr(C)] keeps yours.", out);
	if (regrouping->is_written)
		fputs(" Keep apart any that one thread writes while another uses its neighbour (see `pgbpf c2c`).",
		      out);
	fclose(out);
	return advice;
}
