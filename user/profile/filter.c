#include "profile/filter.h"

#include <errno.h>
#include <string.h>

#include "util/clock.h"
#include "util/dates.h"
#include "util/log.h"
#include "util/scope.h"

#define ANY_DETAIL UINT64_MAX /* a file with no line, or a function with no offset */
enum {
	SHORT_CONTAINER_ID = 12
};

static const char *after_prefix(const char *text, const char *prefix)
{
	return starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

bool type_name_matches(const char *name, const char *typed)
{
	const char *bare = type_name_without_tag(name), *typed_bare = type_name_without_tag(typed);
	size_t length = strlen(bare), typed_length = strlen(typed_bare);

	if (typed != typed_bare && strncmp(name, typed, typed_bare - typed) != 0)
		return false;
	if (typed_length > length || strcmp(bare + length - typed_length, typed_bare) != 0)
		return false;
	size_t scope_length = length - typed_length;

	/* C++ and Rust end a scope in "::", Go and Java in ".", and Java's outer class in "$". */
	return !scope_length || strchr(":.$", bare[scope_length - 1]);
}

static const char *cgroup_below_root(const char *path)
{
	path = after_prefix(path, "/sys/fs/cgroup/unified") ?: after_prefix(path, "/sys/fs/cgroup") ?: path;
	return path + strspn(path, "/");
}

static bool same_cgroup(const char *path, const char *typed)
{
	const char *rest = after_prefix(cgroup_below_root(typed), cgroup_below_root(path));

	return rest && !rest[strspn(rest, "/")];
}

static bool text_matches(enum key key, const char *text, const char *typed)
{
	const char *rest = after_prefix(text, typed), *slash;

	if (rest && !*rest)
		return true;
	switch (key_infos[key].shorthand) {
	case SHORTHAND_TYPE:
		return type_name_matches(text, typed);
	case SHORTHAND_CGROUP:
		return same_cgroup(text, typed);
	case SHORTHAND_ID:
		return rest && strlen(typed) >= SHORT_CONTAINER_ID;
	case SHORTHAND_FUNCTION:
		return rest && *rest == '(';
	case SHORTHAND_FILE_NAME:
		return (slash = strrchr(text, '/')) && strcmp(slash + 1, typed) == 0;
	case SHORTHAND_PATH:
		return (slash = strrchr(typed, '/')) && strcmp(slash + 1, text) == 0;
	case SHORTHAND_DATA:
		return strcmp(*text == '/' ? basename(text) : type_name_without_tag(text), typed) ==
		       0;
	case SHORTHAND_NONE:
		break;
	}
	return false;
}

static bool holds(const struct condition *condition, const struct profile *profile,
		  const struct profile_row *row)
{
	struct key_value wanted = condition->value;
	struct key_value value = key_value_of(condition->key, profile, row);
	bool equal = wanted.known == value.known;

	if (equal && value.known)
		equal = (wanted.number == ANY_DETAIL || wanted.number == value.number) &&
			(!wanted.text || text_matches(condition->key, value.text, wanted.text));
	return equal != condition->negated;
}

bool filter_matches(const struct filter *filter, const struct profile *profile,
		    const struct profile_row *row)
{
	for (size_t i = 0; filter && i < filter->conditions.count; i++)
		if (!holds(&filter->conditions.items[i], profile, row))
			return false;
	return true;
}

bool filter_matches_owner(const struct filter *filter, const struct profile *profile,
			  uint32_t process, uint32_t site)
{
	struct profile_row row = { .run = profile->runs.count > 0,
				   .process = process,
				   .site = site };

	for (size_t i = 0; filter && i < filter->conditions.count; i++) {
		const struct condition *condition = &filter->conditions.items[i];
		enum key_owner owner = key_infos[condition->key].owner;

		if ((owner == OWNER_PROCESS || (owner != OWNER_ROW && site)) &&
		    !holds(condition, profile, &row))
			return false;
	}
	return true;
}

/* Splits "book.c:88" or "match+0x1c". */
static struct key_value split_detail(const char *text, char separator)
{
	char *copy = str_copy(text), *at = separator ? strrchr(copy, separator) : NULL;
	uint64_t detail;

	if (!at || parse_count(at + 1, &detail))
		return (struct key_value){ true, copy, ANY_DETAIL };
	*at = '\0';
	return (struct key_value){ true, copy, detail };
}

static int parse_choice(const struct words *words, const char *name, const char *text,
			uint64_t *number)
{
	int found = word_parse(words, name, text);

	*number = found;
	return found < 0 ? found : 0;
}

static int parse_number(const struct key_info *info, const char *text, uint64_t *number)
{
	const struct words flags = WORDS("no", "yes", "false", "true", "0", "1");
	int error;

	switch (info->kind) {
	case VALUE_WORD:
		return parse_choice(info->words, info->name, text, number);
	case VALUE_FLAG:
		error = parse_choice(&flags, info->name, text, number);
		*number %= 2;
		return error;
	case VALUE_SIZE:
		if (parse_size(text, number))
			return fail(-EINVAL, "%s is a size such as 4K or 2M, not '%s'.", info->name,
				    text);
		return 0;
	case VALUE_TIME:
		if (parse_time(text, clock_ns(CLOCK_REALTIME), number))
			return fail(-EINVAL, "time is as in 2026-01-31T09:00:00Z, not '%s'.", text);
		*number /= NS_PER_SECOND;
		return 0;
	default:
		if (parse_count(text, number))
			return fail(-EINVAL, "%s is a number, not '%s'.", info->name, text);
		return 0;
	}
}

static int parse_value(enum key key, const char *text, struct key_value *value)
{
	enum value_kind kind = key_infos[key].kind;

	/* Text shows "unknown" too, but a name could be spelled so. */
	if (strcmp(text, "null") == 0 ||
	    (!value_has_text(kind) && (!strcasecmp(text, "unknown") || !strcasecmp(text, "null"))))
		return 0;
	value->known = true;
	if (!value_has_text(kind))
		return parse_number(&key_infos[key], text, &value->number);
	*value = split_detail(text, (char)(kind == VALUE_LINE	 ? ':'
					   : kind == VALUE_PLACE ? '+'
								 : 0));
	return 0;
}

int filter_add(struct filter *filter, const char *text)
{
	const char *equals = strchr(text, '=');
	struct key_list keys = { 0 };

	if (!equals || equals == text)
		return fail(-EINVAL, "--where takes KEY=VALUE, such as page_size=4K, not '%s'.",
			    text);
	struct condition condition = { .negated = equals[-1] == '!' };
	scoped_free char *name = str_format("%.*s", (int)(equals - text) - condition.negated, text);
	/* "key = value" has spaces to spare; in "key= value" the space is part of a name. */
	const char *value = equals + 1 + (strchr(name, ' ') ? strspn(equals + 1, " ") : 0);

	if (key_list_parse(&keys, name))
		return -EINVAL;
	if (keys.count != 1)
		return fail(-EINVAL, "'%s' stands for several keys. Give each its own --where.",
			    name);
	condition.key = keys.items[0];
	if (parse_value(condition.key, value, &condition.value))
		return -EINVAL;
	condition.text = str_copy(value);
	vec_push(&filter->conditions, condition);
	return 0;
}

void filter_clear(struct filter *filter)
{
	vec_each(condition, &filter->conditions) {
		free(condition->text);
		free((char *)condition->value.text);
	}
	vec_free(&filter->conditions);
}

static bool leaves_out_loads(const struct condition *condition)
{
	return condition->key == KEY_OP &&
	       condition->value.number == (condition->negated ? OP_LOAD : OP_STORE);
}

unsigned int filter_parts(const struct filter *filter)
{
	unsigned int parts = 0;

	for (size_t i = 0; filter && i < filter->conditions.count; i++)
		parts |= key_parts(filter->conditions.items[i].key) |
			 (leaves_out_loads(&filter->conditions.items[i]) ? CHOOSE_STORES : 0);
	return parts;
}

bool filter_can_join(const struct filter *filter)
{
	for (size_t i = 0; filter && i < filter->conditions.count; i++)
		if (key_infos[filter->conditions.items[i].key].differs_by_source)
			return false;
	return true;
}
