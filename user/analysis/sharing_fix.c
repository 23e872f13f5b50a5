#include "analysis/sharing_fix.h"

#include "analysis/sharing_language.h"
#include "profile/keys.h"

enum {
	/* Of a line's samples, for a field beside the main ones to be worth a sentence. */
	MENTION_PERCENT = 5,
};

/* How two pieces of data come to be neighbours. */
enum neighbours {
	TWO_FIELDS,
	TWO_OBJECTS, /* or elements, of one struct type */
	TWO_VALUES,  /* elements of a plain array, or variables */
	NEIGHBOUR_KINDS,
};

#define JAVA_FLAGS                                                                                 \
	"compile with `--add-exports java.base/jdk.internal.vm.annotation=ALL-UNNAMED`, and run with `-XX:-RestrictContended`"

/* A $ stands for the bytes in a line. */
static const struct wording {
	const char *separate[NEIGHBOUR_KINDS];
	const char *own_copy;
} wordings[LANGUAGE_COUNT] = {
	[IN_UNKNOWN] = { { "put $ bytes between them, or align each to $ bytes",
			   "pad or align each one to $ bytes", "pad or align each one to $ bytes" },
			 "give each thread its own copy" },
	[IN_C] = { { "declare both `alignas($)`, from <stdalign.h>. On the heap, allocate the struct with `aligned_alloc`",
		     "declare the struct's first member `alignas($)`, from <stdalign.h>. On the heap, allocate it with `aligned_alloc`",
		     "wrap each in a struct whose member is `alignas($)`, from <stdalign.h>" },
		   "give each thread its own copy (a local, or `_Thread_local`)" },
	[IN_CXX] = { { "declare both `alignas($)`", "declare the type `struct alignas($)`",
		       "wrap each in a `struct alignas($)`" },
		     "give each thread its own copy (a local, or `thread_local`)" },
	[IN_FORTRAN] = { { "put a component `character($) :: pad` between them",
			   "end the derived type with a component `character($) :: pad`",
			   "work on a `private` or `reduction` variable, or give the array a first dimension of $ bytes and use its first element" },
			 "give each thread its own copy (`private`, or `reduction`)" },
	[IN_RUST] = { { "wrap both in a `#[repr(align($))] struct Padded<T>(T)`",
			"mark the struct `#[repr(align($))]`",
			"wrap each in a `#[repr(align($))] struct Padded<T>(T)`" },
		      "give each thread its own copy (a local, or `thread_local!`)" },
	[IN_GO] = { { "put a field `_ [$]byte` between them",
		      "end the struct with a field `_ [$]byte`",
		      "wrap each in a struct that ends with a field `_ [$]byte`" },
		    "give each goroutine its own copy" },
	[IN_JAVA] = { { "mark both @jdk.internal.vm.annotation.Contended, " JAVA_FLAGS,
			"mark the class @jdk.internal.vm.annotation.Contended, " JAVA_FLAGS,
			"use array elements that are $ bytes apart" },
		      "give each thread its own copy (a local, or a `LongAdder` for a counter)" },
};

struct writer {
	const struct profile *profile;
	const struct table *stores;
	const struct sharing_line *line;
	const struct wording *wording;
	uint32_t line_bytes;
	FILE *out;
};

static void write_name(const struct writer *writer, const char *before,
		       const struct sharing_field *field, const char *after)
{
	if (field->likely_label)
		fprintf(writer->out, "%sa %s (probably %s)%s", before, field->label,
			field->likely_label, after);
	else if (field->label)
		fprintf(writer->out, "%s%s%s", before, field->label, after);
	else
		fprintf(writer->out, "%sthe data at offset %u%s", before, field->offset, after);
}

static void write_remedy(const struct writer *writer, const char *text)
{
	for (; *text; text++)
		if (*text == '$')
			fprintf(writer->out, "%u", writer->line_bytes);
		else
			fputc(*text, writer->out);
	fputc('.', writer->out);
}

typedef bool field_test(const struct sharing_field *field, const struct sharing_field *other);

/* The field with the most samples, other than `except`, among those with a wanted property. */
static const struct sharing_field *heaviest(const struct sharing_line *line,
					    const struct sharing_field *except, field_test *wanted)
{
	const struct sharing_field *best = NULL;

	vec_each(field, &line->fields)
		if (field != except && (!wanted || wanted(field, except)) &&
		    (!best || field->counts.totals.samples > best->counts.totals.samples))
			best = field;
	return best;
}

static bool is_written(const struct sharing_field *field, const struct sharing_field *other)
{
	(void)other;
	return field_is_written(field);
}

static bool is_truly_shared(const struct sharing_field *field, const struct sharing_field *other)
{
	(void)other;
	return field->truly_shared;
}

/* Of a lock and its data, only the lock. */
static bool is_fought_over(const struct sharing_field *field, const struct sharing_field *other)
{
	return is_truly_shared(field, other) && field->counts.overwritten;
}

/* Two members of one lock have one label, and cannot be parted. */
static bool is_separable(const struct sharing_field *field, const struct sharing_field *other)
{
	return !field->label || !same_text(field->label, other->label) ||
	       field->object_offset != other->object_offset;
}

/* By what it saw change, since threads say little where tasks move between them. */
static bool suffers_from(const struct sharing_field *field, const struct sharing_field *writer)
{
	return is_separable(field, writer) && field->saw_changed & bytes_of_field(writer);
}

static bool has_other_threads(const struct sharing_field *field, const struct sharing_field *other)
{
	const number_set *a = &field->users.threads, *b = &other->users.threads;

	return is_separable(field, other) &&
	       (a->count != b->count ||
		(a->count && memcmp(a->items, b->items, a->count * sizeof(*a->items))));
}

static bool is_private_neighbour(const struct sharing_field *field,
				 const struct sharing_field *shared)
{
	return !field->truly_shared && field->label && !same_text(field->label, shared->label) &&
	       !(bytes_of_field(field) & bytes_of_field(shared)) && field->counts.changed &&
	       (field_is_written(field) || has_other_threads(field, shared));
}

static bool is_worth_mention(const struct sharing_line *line, const struct sharing_field *field)
{
	return field &&
	       field->counts.totals.samples * 100 >= line->counts.totals.samples * MENTION_PERCENT;
}

static bool have_one_owner(const struct sharing_field *a, const struct sharing_field *b)
{
	return a->owner_length && a->owner_length == b->owner_length &&
	       !strncmp(a->label, b->label, a->owner_length);
}

static enum neighbours neighbours_of(const struct sharing_field *a, const struct sharing_field *b)
{
	if (!have_one_owner(a, b))
		return a->owner_length && b->owner_length ? TWO_OBJECTS : TWO_VALUES;
	return a->object_offset == b->object_offset ? TWO_FIELDS : TWO_OBJECTS;
}

struct known_store {
	uint32_t type;
	name_id field;

	const struct profile_row *row;
};

struct table sharing_find_stores(const struct profile *profile)
{
	struct table stores = TABLE(struct known_store, row);

	table_each(const struct profile_row, row, &profile->rows) {
		const struct profile_site *site = site_or_none(profile, row->site);

		if (!site->field || !site->symbol || (site->op != OP_STORE && site->op != OP_RMW))
			continue;
		struct known_store *store = table_put(
			&stores, &(struct known_store){ site->type, site->field, NULL }, NULL);

		if (!store->row || row->totals.samples > store->row->totals.samples)
			store->row = row;
	}
	return stores;
}

/* The heaviest code that stores to this field of any object: a hint, since it may be another. */
static void write_known_store(const struct writer *writer, const struct sharing_name *name)
{
	const struct known_store *store =
		table_find(writer->stores, &(struct known_store){ name->type, name->field, NULL });

	if (store)
		fprintf(writer->out,
			" A store to that field, of this object or another, was sampled in %s.",
			key_value_of(KEY_SYMBOL, writer->profile, store->row).text);
}

/* A lock with no name of its own, beside the very field that it probably is. */
static bool is_twin_of(const struct sharing_field *lock, const struct sharing_field *field)
{
	return lock->likely_label && field->owner_length &&
	       same_text(lock->likely_label, field->label);
}

static void write_separation(const struct writer *writer, const struct sharing_field *a,
			     const struct sharing_field *b)
{
	bool are_twins = is_twin_of(a, b) || is_twin_of(b, a);
	enum neighbours kind = are_twins ? TWO_OBJECTS : neighbours_of(a, b);
	const struct sharing_field *named = is_twin_of(a, b) ? b : a;

	if (are_twins || (kind == TWO_OBJECTS && have_one_owner(a, b))) {
		fprintf(writer->out,
			"Give each %.*s a cache line of its own: ", (int)named->owner_length,
			named->label);
	} else if (a->label && same_text(a->label, b->label)) {
		write_name(writer, "Give each value of ", a, " a cache line of its own: ");
	} else {
		write_name(writer, "Put ", a < b ? a : b, "");
		write_name(writer, " and ", a < b ? b : a, " on separate cache lines: ");
	}
	write_remedy(writer, writer->wording->separate[kind]);
}

/* Whether parting `a` from `b` moves this field too. */
static bool moves_with(const struct sharing_field *field, const struct sharing_field *a,
		       const struct sharing_field *b)
{
	return same_text(field->label, a->label) || same_text(field->label, b->label) ||
	       (neighbours_of(a, b) == TWO_OBJECTS &&
		(have_one_owner(field, a) || have_one_owner(field, b)));
}

static void write_other_writers(const struct writer *writer, const struct sharing_field *a,
				const struct sharing_field *b)
{
	const struct sharing_field *last = NULL;

	vec_each(field, &writer->line->fields) {
		if (!field->label || field->truly_shared || !field_is_written(field) ||
		    !is_worth_mention(writer->line, field) || moves_with(field, a, b) ||
		    (last && same_text(field->label, last->label)))
			continue;
		write_name(writer, last ? ", " : " Also written on this line: ", field, "");
		last = field;
	}
	if (last)
		fputc('.', writer->out);
}

static const struct sharing_field *victim_of(const struct sharing_line *line,
					     const struct sharing_field *source)
{
	field_test *const best_first[] = { suffers_from, has_other_threads, is_separable };
	const struct sharing_field *victim = NULL;

	for (size_t i = 0; !victim && i < ARRAY_SIZE(best_first); i++)
		victim = heaviest(line, source, best_first[i]);
	return victim;
}

static void fix_false_sharing(const struct writer *writer)
{
	const struct sharing_line *line = writer->line;
	const struct sharing_field *source =
		heaviest(line, NULL, is_written) ?: heaviest(line, NULL, NULL);

	assert(source);
	const struct sharing_field *victim = victim_of(line, source);
	const struct sharing_field *shared = heaviest(line, NULL, is_truly_shared);

	if (!victim) {
		write_name(writer, "Give ", source, " a cache line of its own: ");
		write_remedy(writer, writer->wording->separate[TWO_VALUES]);
		return;
	}
	write_separation(writer, source, victim);
	write_other_writers(writer, source, victim);
	if (!source->code.count) {
		write_name(writer, " Another CPU was seen to write ", source,
			   ", but had no sample there.");
		write_known_store(writer, &source->name);
	}
	if (is_worth_mention(line, shared))
		write_name(writer, " Threads also share ", shared,
			   " itself, and that cost will stay.");
}

/* With no change seen, tasks that take their own data from thread to thread look the same. */
static bool may_be_moving_tasks(const struct writer *writer, const struct sharing_field *shared)
{
	const struct sharing_field *other = heaviest(writer->line, shared, is_separable);

	if (!other || writer->line->counts.changed || writer->line->address >> 63)
		return false;
	return writer->wording == &wordings[IN_GO] || same_text(shared->label, other->label) ||
	       neighbours_of(shared, other) == TWO_OBJECTS;
}

static void fix_true_sharing(const struct writer *writer)
{
	const struct sharing_line *line = writer->line;
	const struct sharing_field *shared =
		heaviest(line, NULL, is_fought_over) ?: heaviest(line, NULL, is_truly_shared);

	assert(shared);
	const struct sharing_field *neighbour = heaviest(line, shared, is_private_neighbour);
	bool is_mixed = is_worth_mention(line, neighbour);

	write_name(writer, "Threads share ", shared,
		   is_mixed ? " itself, so padding alone will not do: "
			    : " itself, so padding will not help: ");
	fprintf(writer->out, "%s, split it if it is a lock, or write it less often.",
		writer->wording->own_copy);
	if (is_mixed) {
		write_name(writer, " ", neighbour, " is only its neighbour. ");
		write_separation(writer, shared, neighbour);
	} else if (may_be_moving_tasks(writer, shared)) {
		fputs(" This goes by thread ids. If goroutines or tasks that move between threads each have their own field, padding does help.",
		      writer->out);
	}
}

char *sharing_fix(const struct line_finder *finder, const struct sharing_line *line)
{
	char *text;
	size_t size;
	struct writer writer = { finder->profile,
				 &finder->stores,
				 line,
				 &wordings[sharing_language(finder->profile, line)],
				 finder->sharing->line_bytes,
				 mem_stream(&text, &size) };

	if (line->kind == SHARING_UNKNOWN && line->users.threads.count > 1)
		fputs("Its fields have too few samples to tell whether threads share them: record for longer, or raise --freq.",
		      writer.out);
	else if (line->kind == SHARING_UNKNOWN)
		fputs("Only one thread was sampled on this line: record for longer, and include the thread that writes it.",
		      writer.out);
	else if (line->kind == SHARING_TRUE)
		fix_true_sharing(&writer);
	else
		fix_false_sharing(&writer);
	if (line->is_used_in_turns)
		fputs(" Its threads were only seen to use it in turns. If a lock guards it, start with that lock.",
		      writer.out);
	fclose(writer.out);
	return text;
}
