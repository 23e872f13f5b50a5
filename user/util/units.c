#include "util/units.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"
#include "util/clock.h"

#define NS_PER_MINUTE (60 * NS_PER_SECOND)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_DAY (24 * NS_PER_HOUR)

struct suffix {
	const char *spellings; /* each between bars; "||" allows none */
	uint64_t factor;
};

static const struct suffix duration_suffixes[] = {
	{ "|us|usec|", 1000 },
	{ "|ms|msec|", NS_PER_MS },
	{ "||s|sec|secs|second|seconds|", NS_PER_SECOND },
	{ "|m|min|mins|minute|minutes|", NS_PER_MINUTE },
	{ "|h|hr|hrs|hour|hours|", NS_PER_HOUR },
	{ "|d|day|days|", NS_PER_DAY },
	{ "|w|week|weeks|", 7 * NS_PER_DAY },
	{ 0 },
};

static const struct suffix size_suffixes[] = {
	{ "||b|byte|bytes|", 1 },	 { "|k|ki|kb|kib|", 1ULL << 10 },
	{ "|m|mi|mb|mib|", 1ULL << 20 }, { "|g|gi|gb|gib|", 1ULL << 30 },
	{ "|t|ti|tb|tib|", 1ULL << 40 }, { 0 },
};

static const struct suffix count_suffixes[] = {
	{ "||hz|", 1 }, { "|k|khz|", 1000 }, { "|m|", 1000000 }, { "|g|", 1000000000 }, { 0 },
};

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " \t\r\n");
}

/* A comma counts only between groups of three: "1,5" may mean one and a half. */
static bool is_separator(const char *at)
{
	return (*at == ',' || *at == '_') && strspn(at + 1, "0123456789") == 3;
}

static bool take_number(const char **text, long double *number)
{
	const char *at = skip_spaces(*text);
	long double digits = 0, divisor = 1;
	bool any = false;

	for (; isdigit((unsigned char)*at) || (any && is_separator(at)); at++, any = true)
		if (isdigit((unsigned char)*at))
			digits = digits * 10 + (*at - '0');
	if (*at == '.')
		for (at++; isdigit((unsigned char)*at); at++, any = true) {
			digits = digits * 10 + (*at - '0');
			divisor *= 10;
		}
	*number = digits / divisor;
	*text = skip_spaces(at);
	return any;
}

/* Reads a number and its suffix, and moves past them. */
static bool take_quantity(const char **text, const struct suffix *suffixes, long double *value)
{
	char word[16] = "|";
	size_t length = 1;

	if (!take_number(text, value))
		return false;
	for (; isalpha((unsigned char)**text) && length < sizeof(word) - 2; ++*text)
		word[length++] = (char)tolower((unsigned char)**text);
	word[length] = '|';
	*text = skip_spaces(*text);
	for (; suffixes->spellings; suffixes++)
		if (strstr(suffixes->spellings, word)) {
			*value *= suffixes->factor;
			return true;
		}
	return false;
}

static int store(long double value, uint64_t *result)
{
	if (!(value < 0x1p63L))
		return -ERANGE;
	*result = (uint64_t)(value + 0.5L);
	return 0;
}

int parse_flag(const char *text, bool *flag)
{
	static const char *const no_and_yes[] = { "0", "1",	"no",	"yes", "n",
						  "y", "false", "true", "off", "on" };

	for (size_t i = 0; i < ARRAY_SIZE(no_and_yes); i++)
		if (strcasecmp(text, no_and_yes[i]) == 0) {
			*flag = i % 2;
			return 0;
		}
	return -EINVAL;
}

static char last_printed(const char *end)
{
	while (isspace((unsigned char)*--end))
		continue;
	return *end;
}

int parse_duration(const char *text, uint64_t *ns)
{
	long double sum = 0, part;

	for (bool first = true; first || *text; first = false) {
		if (!take_quantity(&text, duration_suffixes, &part))
			return -EINVAL;
		/* Only a lone number may go without its unit: "1h30" is unclear. */
		if ((!first || *text) && !isalpha((unsigned char)last_printed(text)))
			return -EINVAL;
		sum += part;
	}
	return store(sum, ns);
}

int parse_size(const char *text, uint64_t *bytes)
{
	long double value;

	return take_quantity(&text, size_suffixes, &value) && !*text ? store(value, bytes)
								     : -EINVAL;
}

int parse_count(const char *text, uint64_t *count)
{
	long double value;

	if (strncasecmp(text, "0x", 2) == 0 && isxdigit((unsigned char)text[2])) {
		char *end;

		value = strtoull(text, &end, 16);
		return *end ? -EINVAL : store(value, count);
	}
	/* "1.000" is a thousand in much of the world. */
	if (fnmatch("*.[0-9][0-9][0-9]", text, 0) == 0)
		return -EINVAL;
	if (!take_quantity(&text, count_suffixes, &value) || *text)
		return -EINVAL;
	return fabsl(value - roundl(value)) > 1e-6L ? -EINVAL : store(value, count);
}

/* With one decimal, where that says something. */
static struct short_text format_rounded(double value, const char *unit)
{
	struct short_text out;
	bool whole = value >= 10 || fabs(value - round(value)) < 0.05;

	snprintf(out.text, sizeof(out.text), "%.*f%s", !whole, value, unit);
	return out;
}

struct short_text format_size(uint64_t bytes)
{
	static const char *const units[] = { "", "K", "M", "G", "T", "P", "E" };
	double value = (double)bytes;
	size_t unit = 0;

	for (; value >= 1023.5; unit++)
		value /= 1024;
	return format_rounded(value, units[unit]);
}

struct short_text format_count(uint64_t count)
{
	struct short_text out = { 0 };
	char digits[24], *at = out.text;
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*at++ = ',';
		*at++ = digits[i];
	}
	return out;
}

struct short_text format_duration(uint64_t ns)
{
	if (ns < 995 * NS_PER_MS)
		return format_rounded((double)ns / NS_PER_MS, " ms");
	if (ns < 100 * NS_PER_SECOND)
		return format_rounded((double)ns / NS_PER_SECOND, " s");
	if (ns < 100 * NS_PER_MINUTE)
		return format_rounded((double)ns / NS_PER_MINUTE, " min");
	if (ns < 100 * NS_PER_HOUR)
		return format_rounded((double)ns / NS_PER_HOUR, " h");
	return format_rounded((double)ns / NS_PER_DAY, " days");
}

struct short_text format_time(uint64_t unix_ns)
{
	struct short_text out;
	time_t seconds = (time_t)(unix_ns / NS_PER_SECOND);
	struct tm time;

	strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &time));
	return out;
}

struct short_text format_percent(double percent)
{
	struct short_text out;

	if (percent <= 0)
		return (struct short_text){ "-" };
	if (percent < 0.05)
		return (struct short_text){ "<0.1%" };
	snprintf(out.text, sizeof(out.text), "%.*f%%", percent < 0.95, percent);
	return out;
}

struct short_text format_address(uint64_t address)
{
	struct short_text out;

	snprintf(out.text, sizeof(out.text), "0x%" PRIx64, address);
	return out;
}
