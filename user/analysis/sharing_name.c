#include "analysis/sharing_name.h"

#include <sys/param.h>

#include "analysis/sharing_language.h"
#include "profile/filter.h"
#include "profile/own_frame.h"
#include "profile/standard_library.h"

struct label {
	char *text;
	size_t owner_length; /* as in struct sharing_field */
};

static const struct profile_member *member_of(const struct profile *profile,
					      const struct profile_type *type, uint32_t index)
{
	return &profile->members.items[type->first_member + index];
}

static int name_quality(const struct profile_site *site)
{
	return site->field ? 3 : site->variable ? 2 : site->type != 0;
}

/* Of the sites that know the best name, the heaviest speaks for the field. */
static struct sharing_name name_by_code(const struct profile *profile,
					const struct sharing_field *field)
{
	const struct profile_site *best = site_or_none(profile, 0);

	vec_each(code, &field->code)
		if (name_quality(site_or_none(profile, code->site)) > name_quality(best))
			best = site_or_none(profile, code->site);
	return (struct sharing_name){ best->type, best->field, best->variable,
				      field->offset - (int64_t)best->type_offset };
}

static bool is_own_type(const char *name)
{
	return name && !is_standard_type(name);
}

/* Go writes an array's length before the type of its elements. */
static bool is_opaque(const char *name)
{
	return is_standard_type(*name == '[' && strchr(name, ']') ? strchr(name, ']') + 1 : name);
}

static bool has_own_type(const struct profile *profile, const struct sharing_name *name)
{
	const struct profile_type *type = table_at(&profile->types, name->type);

	return type && name->field && is_own_type(profile_text(profile, type->name));
}

/* The innermost member at `offset` of the line, if the object of `known` reaches there. */
static const struct profile_member *member_at(const struct profile *profile,
					      const struct sharing_name *known, uint32_t offset)
{
	const struct profile_type *type = table_at(&profile->types, known->type);
	const struct profile_member *found = NULL;
	uint64_t in_type = offset - known->object_offset;

	/* An offset inside an array is that of its first element, and places no object. */
	if (!type || !known->field || strchr(profile_text(profile, known->field), '['))
		return NULL;
	for (uint32_t i = 0; i < type->member_count; i++) {
		const struct profile_member *member = member_of(profile, type, i);

		if (in_type - member->offset < member->bytes &&
		    (!found || member->depth > found->depth))
			found = member;
	}
	return found;
}

/* A sampled neighbour places an object on the line, and its layout names the rest of it. */
static struct sharing_name name_by_neighbours(const struct profile *profile,
					      const struct sharing_line *line, uint32_t offset)
{
	struct sharing_name name = { 0 };

	vec_each(other, &line->fields) {
		const struct profile_member *member =
			other->code.count ? member_at(profile, &other->name, offset) : NULL;

		if (member && !has_own_type(profile, &name)) {
			name = other->name;
			name.field = member->path;
		}
	}
	return name;
}

static bool is_part_of(const char *path, const char *outer)
{
	return outer && starts_with(path, outer) && strchr(".[", path[strlen(outer)]);
}

/*
 * The user's part of a path: from their outermost type, up to the first member of a library's.
 * So ArcInner<Cache>.data.mu.inner.futex is Cache.mu. NULL if no type on the path is theirs.
 */
static struct label own_path(const struct profile *profile, const struct profile_type *type,
			     const char *path)
{
	const char *owner = profile_text(profile, type->name) ?: "?";
	const char *start = path, *end = path + strlen(path);

	for (uint32_t i = 0; i < type->member_count; i++) {
		const struct profile_member *member = member_of(profile, type, i);
		const char *outer = profile_text(profile, member->path);
		const char *dot =
			is_part_of(path, outer) ? strchr(path + strlen(outer), '.') : NULL;

		if (!dot || dot < start)
			continue;
		if (!is_own_type(owner)) {
			owner = profile_text(profile, member->type_name);
			start = dot + 1;
		} else if (member->type_name &&
			   is_opaque(profile_text(profile, member->type_name))) {
			end = dot;
			break;
		}
	}
	if (!is_own_type(owner))
		return (struct label){ 0 };
	/* The owner may be the element of a library's array. */
	int length = start > path + 1 && start[-2] == ']' ? strcspn(owner, "[") : strlen(owner);
	char *text = str_format("%.*s.%.*s", length, owner, (int)(end - start), start);
	const char *element = strrchr(text + length, ']');

	return (struct label){ text, !element ? length : element[1] ? element + 1 - text : 0 };
}

static struct label label_of(const struct profile *profile, const struct sharing_name *name,
			     bool is_own_code)
{
	const struct profile_type *type = table_at(&profile->types, name->type);
	const char *type_name = type ? profile_text(profile, type->name) : NULL;
	const char *variable = profile_text(profile, name->variable);
	struct label label = { 0 };

	if (type && name->field)
		label = own_path(profile, type, profile_text(profile, name->field));
	if (label.text)
		return label;
	/* A library's own variable says less than its type. */
	if (starts_with(variable, "__") || (name->field && type_name && !is_own_code))
		variable = NULL;
	return (struct label){ str_copy(variable ?: type_name), 0 };
}

/* With no debug info for the C library, its function still tells the kind of lock. */
static const char *lock_type_of(const struct profile *profile, const struct sharing_field *field)
{
	static const char *const locks[][2] = {
		{ "pthread_mutex_", "pthread_mutex_t" },
		{ "pthread_rwlock_", "pthread_rwlock_t" },
		{ "pthread_spin_", "pthread_spinlock_t" },
	};

	vec_each(code, &field->code) {
		const char *symbol =
			profile_text(profile, site_or_none(profile, code->site)->symbol);

		for (size_t i = 0; symbol && i < ARRAY_SIZE(locks); i++)
			if (starts_with(symbol + strspn(symbol, "_"), locks[i][0]))
				return locks[i][1];
	}
	return NULL;
}

static bool is_of_type(const char *name, const char *library_type)
{
	return name && (!strcmp(name, library_type) ||
			(!strcmp(library_type, "pthread_mutex_t") &&
			 !strcmp(type_name_without_tag(name), "std::mutex")));
}

/* The only member of this library's type in all that the calling function was seen to touch. */
static char *likely_label(const struct profile *profile, const struct sharing_code *code,
			  const char *library_type)
{
	const struct profile_stack *stack = table_at(&profile->stacks, code->stack);
	const struct profile_site *caller = site_or_none(profile, stack ? stack->site : 0);
	const struct profile_member *found = NULL;
	const struct profile_type *owner = NULL;

	if (!caller->symbol)
		return NULL;
	table_each(const struct profile_site, site, &profile->sites) {
		const struct profile_type *type = table_at(&profile->types, site->type);

		if (!type || site->symbol != caller->symbol || site->image != caller->image)
			continue;
		for (uint32_t i = 0; i < type->member_count; i++) {
			const struct profile_member *member = member_of(profile, type, i);

			if (!member->path ||
			    !is_of_type(profile_text(profile, member->type_name), library_type) ||
			    (found && type == owner && member->offset == found->offset))
				continue;
			if (found)
				return NULL;
			found = member;
			owner = type;
		}
	}
	return found ? own_path(profile, owner, profile_text(profile, found->path)).text : NULL;
}

/* Only C writes the tag. */
static size_t drop_tag(char *label)
{
	size_t length = label ? type_name_without_tag(label) - label : 0;

	if (length)
		memmove(label, label + length, strlen(label + length) + 1);
	return length;
}

static void label_field(const struct profile *profile, struct sharing_field *field,
			const struct sharing_name *outer, bool has_tags)
{
	bool is_own_code =
		field->code.count && profile_own_frame(profile, field->code.items[0].site, 0);
	/* A library's code knows its lock, and not the object that the lock is in. */
	bool is_nested = outer->type && !has_own_type(profile, &field->name) &&
			 (has_own_type(profile, outer) || !field->name.field);
	struct label label = label_of(profile, is_nested ? outer : &field->name, is_own_code);
	const char *lock_type =
		is_nested || field->name.field ? NULL : lock_type_of(profile, field);

	if (lock_type) {
		free(label.text);
		label.text = str_copy(lock_type);
	}
	field->label = label.text;
	field->object_offset = lock_type ? 0 : (is_nested ? outer : &field->name)->object_offset;
	vec_each(code, &field->code)
		if (!field->likely_label && label.text && !label.owner_length &&
		    is_standard_type(label.text))
			field->likely_label = likely_label(profile, code, label.text);
	size_t dropped = has_tags ? 0 : drop_tag(field->label);

	field->owner_length = label.owner_length ? label.owner_length - dropped : 0;
	if (!has_tags)
		drop_tag(field->likely_label);
}

static int compare_offsets(const void *left, const void *right)
{
	return compare_numbers(((const struct sharing_field *)left)->offset,
			       ((const struct sharing_field *)right)->offset);
}

/* The member that holds a changed byte, or else the rest of its word. */
static struct sharing_field unsampled_field(const struct profile *profile,
					    const struct sharing_line *line, uint32_t offset)
{
	struct sharing_field field = { .offset = offset, .was_changed = true };

	vec_each(other, &line->fields) {
		const struct profile_member *member = member_at(profile, &other->name, offset);

		if (!member)
			continue;
		int64_t start = other->name.object_offset + member->offset;

		field.offset = MAX(start, 0);
		field.bytes =
			MIN(start + member->bytes - field.offset, 2 * WATCHED_BYTES - field.offset);
	}
	return field;
}

/* A writer that never waits has no samples, and shows only by what it changes. */
static void add_unsampled_fields(const struct profile *profile, struct sharing_line *line,
				 byte_mask changed)
{
	vec_each(field, &line->fields)
		if (field->was_changed)
			return;
	for (uint32_t offset = 0; offset < 2 * WATCHED_BYTES; offset++) {
		if (!(changed >> offset & 1))
			continue;
		struct sharing_field field = unsampled_field(profile, line, offset);

		changed &= ~(field.bytes ? bytes_of_field(&field)
					 : (byte_mask)0xff << (offset & -WORD_BYTES));
		vec_push(&line->fields, field);
	}
	vec_sort(&line->fields, compare_offsets);
}

void sharing_name_fields(const struct profile *profile, struct sharing_line *line,
			 byte_mask changed)
{
	enum source_language language = sharing_language(profile, line);

	vec_each(field, &line->fields)
		field->name = name_by_code(profile, field);
	add_unsampled_fields(profile, line, changed);
	vec_each(field, &line->fields) {
		struct sharing_name outer = name_by_neighbours(profile, line, field->offset);

		if (!field->code.count)
			field->name = outer;
		label_field(profile, field, &outer, language <= IN_C);
	}
}
