/* The parsers for the common kinds of option value. */
#include <errno.h>
#include <string.h>

#include "cli/options.h"
#include "profile/words.h"
#include "util/clock.h"
#include "util/dates.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/units.h"
#include "vocabulary.h"

enum {
	LONGEST_RANGE = 1 << 16
};

static int refuse(int error, const char *option, const char *text, const char *wanted)
{
	if (error == -ERANGE)
		return fail(error, "%s: '%s' is out of range.", option, text);
	return fail(-EINVAL, "%s takes %s, not '%s'.", option, wanted, text);
}

int option_flag(const char *option, const char *text, void *value)
{
	return parse_flag(text ?: "1", value) ? refuse(-EINVAL, option, text, "1 or 0") : 0;
}

int option_text(const char *option, const char *text, void *value)
{
	*(const char **)value = text;
	if (!*text)
		return fail(-EINVAL, "%s needs a value that is not empty.", option);
	if (strchr(text, '\r'))
		return fail(
			-EINVAL,
			"%s: '%s' holds a carriage return. Save the file that it comes from with Unix line ends.",
			option, text);
	if (starts_with(text, "~/"))
		return fail(-EINVAL, "%s: no shell has expanded the ~ in %s. Give the whole path.",
			    option, text);
	return 0;
}

int option_texts(const char *option, const char *text, void *value)
{
	vec_push((text_list *)value, text);
	return option_text(option, text, &text);
}

int option_paths(const char *option, const char *text, void *value)
{
	int error = option_texts(option, text, value);

	if (!error && access(text, R_OK))
		return fail(-errno, "%s: cannot read %s: %s.", option, text, strerror(errno));
	return error;
}

int option_count(const char *option, const char *text, void *value)
{
	int error = parse_count(text, value);

	if (error || !*(uint64_t *)value)
		return refuse(error, option, text, "a whole number above 0, such as 20 or 4k");
	return 0;
}

static int add_range(number_list *list, char *range)
{
	uint64_t first, last;
	const char *from = strsep(&range, "-");
	int error = parse_count(from, &first) ?: parse_count(range ?: from, &last);

	if (error || last < first)
		return error ?: -EINVAL;
	if (last > INT32_MAX || last - first > LONGEST_RANGE)
		return -ERANGE;
	for (; first <= last; first++)
		vec_push(list, (uint32_t)first);
	return 0;
}

int option_numbers(const char *option, const char *text, void *value)
{
	scoped_free char *copy = str_copy(text);
	char *rest = copy;
	int error = -EINVAL;

	/* Spaces and newlines part numbers too, as pidof and pgrep print them. */
	for (char *range; (range = strsep(&rest, ", \t\r\n"));)
		if (*range && (error = add_range(value, range)))
			break;
	return error ? refuse(error, option, text, "a list of numbers, such as 3 or 0,4-7") : 0;
}

int option_size(const char *option, const char *text, void *value)
{
	int error = parse_size(text, value);

	if (error || !*(uint64_t *)value)
		return refuse(error, option, text, "a size above 0, such as 512M or 2GiB");
	return 0;
}

int option_duration(const char *option, const char *text, void *value)
{
	const char *problem = long_span_problem(text);
	int error = parse_duration(text, value);

	if (problem)
		return fail(-EINVAL, "%s takes a length of time, not '%s'. %s", option, text,
			    problem);
	if (error || !*(uint64_t *)value)
		return refuse(error, option, text, "a time above 0, such as 30, 30s, 1.5m or 2h");
	return 0;
}

int option_time(const char *option, const char *text, void *value)
{
	const char *problem = parse_time(text, clock_ns(CLOCK_REALTIME), value);

	return problem ? fail(-EINVAL, "%s takes a time, not '%s'. %s", option, text, problem) : 0;
}

int option_source(const char *option, const char *text, void *value)
{
	int source = word_parse(&source_words, option, text);

	if (source < 0)
		return source;
	*(enum source *)value = source;
	return 0;
}
