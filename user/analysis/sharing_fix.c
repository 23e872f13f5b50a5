/* What to do about a contended line, in a sentence. */
#include "analysis/sharing.h"

#include <string.h>

#include "util/scope.h"

char *sharing_field_label(const struct profile *profile, const struct sharing_field *field)
{
	const struct profile_site *site = table_at(&profile->sites, field->site);
	const struct profile_type *type = site ? table_at(&profile->types, site->type) : NULL;

	if (type && site->field)
		return str_format("%s.%s", profile_text(profile, type->name) ?: "?",
				  profile_text(profile, site->field));
	if (site && site->variable)
		return str_copy(profile_text(profile, site->variable));
	if (type && type->name)
		return str_copy(profile_text(profile, type->name));
	return str_format("offset %u", field->offset);
}

/* The field with the most samples, other than `except`, among those with a wanted property. */
static const struct sharing_field *
heaviest(const struct sharing_line *line, const struct sharing_field *except,
	 bool (*wanted)(const struct sharing_field *field, const struct sharing_field *except))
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
	return field->counts.stores;
}

static bool is_truly_shared(const struct sharing_field *field, const struct sharing_field *other)
{
	(void)other;
	return field->truly_shared;
}

static bool has_other_threads(const struct sharing_field *field, const struct sharing_field *other)
{
	const number_set *a = &field->users.threads, *b = &other->users.threads;

	return a->count != b->count || memcmp(a->items, b->items, a->count * sizeof(*a->items));
}

/* Of the runtimes that compile code, only the JVM shares objects between threads. */
static bool is_java_field(const struct profile *profile, const struct sharing_field *field)
{
	const struct profile_site *site = table_at(&profile->sites, field->site);
	const struct profile_image *image = site ? table_at(&profile->images, site->image) : NULL;

	return image && image->kind == IMAGE_JIT && site->type_from == TYPE_FROM_OBJECT &&
	       site->field && !starts_with(profile_text(profile, site->field), "(") &&
	       !same_text(profile_text(profile, site->field), "length");
}

static char *fix_false_sharing(const struct profile *profile, const struct sharing_line *line,
			       uint32_t line_bytes)
{
	const struct sharing_field *writer =
		heaviest(line, NULL, is_written) ?: heaviest(line, NULL, NULL);
	const struct sharing_field *victim =
		writer ? heaviest(line, writer, has_other_threads) ?: heaviest(line, writer, NULL)
		       : NULL;

	if (!victim)
		return str_copy("Give this data a cache line of its own.");
	scoped_free char *first = sharing_field_label(profile, writer < victim ? writer : victim);
	scoped_free char *second = sharing_field_label(profile, writer < victim ? victim : writer);

	if (is_java_field(profile, writer))
		return str_format(
			"Give %s a cache line of its own: mark it @jdk.internal.vm.annotation.Contended, compile with `--add-exports java.base/jdk.internal.vm.annotation=ALL-UNNAMED`, and run with `-XX:-RestrictContended`.",
			writer < victim ? first : second);
	if (!strcmp(first, second))
		return str_format("Each thread has its own %s, but they share a line: "
				  "pad or align each one to %u bytes.",
				  first, line_bytes);
	return str_format("Put %s and %s on separate cache lines, for instance with alignas(%u).",
			  first, second, line_bytes);
}

char *sharing_fix(const struct profile *profile, const struct sharing_line *line,
		  uint32_t line_bytes)
{
	if (line->kind == SHARING_FALSE)
		return fix_false_sharing(profile, line, line_bytes);
	const struct sharing_field *shared = heaviest(line, NULL, is_truly_shared);

	if (line->kind == SHARING_UNKNOWN || !shared)
		return str_copy("Only one thread was sampled on this line: "
				"record for longer, and include the thread that writes it.");
	scoped_free char *label = sharing_field_label(profile, shared);

	return str_format(
		"Threads share %s itself, so padding will not help: "
		"give each its own copy, split it if it is a lock, or write it less often.",
		label);
}
