#include "util/dates.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/scope.h"
#include "util/units.h"

#define DIGITS "0123456789"

enum {
	EARLIEST_YEAR = 2020, /* that a bare number is likely to mean */
	SECONDS_PER_YEAR = 366 * 24 * 3600,
};

static const char unknown_form[] =
	"Give an age (2h), a time of day (09:00), yesterday, a date (2026-01-31), ISO 8601 (2026-01-31T09:00:00Z) or a Unix time.";
static const char unclear_number[] =
	"It could be a date, a time of day or an age. Write it as 2026-01-31, 09:00 or 900s, or put @ before a Unix time.";

static bool matches(const char *text, const char *pattern)
{
	return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

static const char *store(long double seconds, uint64_t *unix_ns)
{
	if (seconds < 0 || seconds * NS_PER_SECOND >= 0x1p63L)
		return "It lies outside the years 1970 to 2261.";
	*unix_ns = (uint64_t)roundl(seconds * NS_PER_SECOND) ?: 1; /* 0 is no bound */
	return NULL;
}

/* Moves past the first of the forms that fits. */
static bool take_form(const char **text, const char *const *forms, struct tm *time)
{
	for (; *forms; forms++) {
		struct tm read = *time;
		const char *rest = strptime(*text, *forms, &read);

		if (rest) {
			*text = rest;
			*time = read;
			return true;
		}
	}
	return false;
}

/* strptime() takes one digit for two, so the shape is checked first. */
static bool take_date(const char **text, struct tm *time)
{
	static const char *const forms[] = { "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", NULL };
	size_t digits = strspn(*text, DIGITS);

	return (digits >= 8 || (digits == 4 && ispunct((unsigned char)(*text)[4]))) &&
	       take_form(text, forms, time);
}

static bool take_day_word(const char **text, int *days_from_today)
{
	static const char *const words[] = { "YESTERDAY", "TODAY", "TOMORROW" };

	for (int i = 0; i < (int)ARRAY_SIZE(words); i++)
		if (starts_with(*text, words[i])) {
			*text += strlen(words[i]);
			*days_from_today = i - 1;
			return true;
		}
	return false;
}

static bool take_time_of_day(const char **text, struct tm *time, long double *fraction)
{
	static const char *const forms[] = { "%I:%M:%S %p", "%I:%M %p", "%I %p",
					     "%H:%M:%S",    "%H:%M",	NULL };
	const char *at = *text + strspn(*text, " T_");
	size_t digits = strspn(at, DIGITS);
	const char *const packed[] = { digits == 6 ? "%H%M%S" : digits == 4 ? "%H%M" : NULL, NULL };

	if (!take_form(&at, digits > 2 ? packed : forms, time))
		return false;
	if (matches(at, "[.,][0-9]*"))
		for (long double worth = 0.1L; isdigit((unsigned char)*++at); worth /= 10)
			*fraction += worth * (*at - '0');
	*text = at;
	return true;
}

static const char *parse_calendar_time(const char *text, time_t now, uint64_t *unix_ns)
{
	static const char *const zones[] = { " UTC", " GMT", "%z", NULL };
	struct tm time = { .tm_isdst = -1 }, zone = { 0 }, today;
	long double fraction = 0;
	int days_from_today = 0;

	if (matches(text, "[0-9]?([0-9])[-/.][0-9]?([0-9])[-/.]*"))
		return "The order of day and month is unclear. Put the year first: 2026-01-31.";
	bool has_date = take_date(&text, &time);
	bool has_day = has_date || take_day_word(&text, &days_from_today);
	/* With no day before it, 2026-01 is not 20:26 in a zone. */
	bool has_time =
		(has_day || strspn(text, DIGITS) <= 2) && take_time_of_day(&text, &time, &fraction);
	/* In 2026-01-31-09:00, the end is no zone. */
	bool has_zone = (has_time || !strpbrk(text, "+-")) && take_form(&text, zones, &zone);

	if (has_time && matches(text, "*( )[A-Z][A-Z][A-Z]*"))
		return "The names of time zones are not unique. Give UTC, or an offset such as +01:00.";
	if (*text || !(has_day || has_time))
		return unknown_form;
	if (!has_date) {
		now += zone.tm_gmtoff;
		(has_zone ? gmtime_r : localtime_r)(&now, &today);
		time.tm_year = today.tm_year;
		time.tm_mon = today.tm_mon;
		time.tm_mday = today.tm_mday + days_from_today;
	}
	int day = time.tm_mday;
	time_t seconds = has_zone ? timegm(&time) - zone.tm_gmtoff : mktime(&time);

	if (has_date && time.tm_mday != day)
		return "That month has no such day.";
	return store(seconds + fraction, unix_ns);
}

/* As 0900, 2026, 202601 and 260131 do. */
static bool resembles_date(const char *digits, time_t now)
{
	long number = strtol(digits, NULL, 10), year = number;
	struct tm today;

	if (matches(digits, "0[0-9]*"))
		return true;
	if (matches(digits, "20??@(0[1-9]|1[0-2])"))
		year = number / 100;
	else if (matches(digits, "??@(0[1-9]|1[0-2])@(0[1-9]|[12][0-9]|3[01])"))
		year = 2000 + number / 10000;
	return year >= EARLIEST_YEAR && year <= gmtime_r(&now, &today)->tm_year + 1900 + 1;
}

static const char *parse_age(const char *text, uint64_t now_unix_ns, uint64_t *unix_ns)
{
	uint64_t age_ns;

	if (parse_duration(text, &age_ns))
		return unknown_form;
	*unix_ns = age_ns < now_unix_ns ? now_unix_ns - age_ns : 1;
	return NULL;
}

/* Its length tells what it is: seconds ago, a packed date, or a Unix time and its unit. */
static const char *parse_number(const char *text, uint64_t now_unix_ns, uint64_t *unix_ns)
{
	time_t now = (time_t)(now_unix_ns / NS_PER_SECOND);
	size_t digits = strspn(text, DIGITS);
	long double number = strtold(text, NULL);

	if (digits < 8)
		return resembles_date(text, now) ? unclear_number
						 : parse_age(text, now_unix_ns, unix_ns);
	if ((digits == 8 || digits == 12 || digits == 14) && matches(text, "20*") &&
	    !parse_calendar_time(text, now, unix_ns))
		return NULL;
	if (digits < 10 && fmodl(number, 3600) == 0)
		return parse_age(text, now_unix_ns, unix_ns);
	if (digits < 10 || digits % 3 != 1)
		return unclear_number;
	number /= powl(10, digits - 10);
	/* 2026013109 is more likely an hour than a second of 2034. */
	return number > now + SECONDS_PER_YEAR ? unclear_number : store(number, unix_ns);
}

const char *long_span_problem(const char *text)
{
	if (matches(text, "*([-0-9., ])[0-9]*( )M?( *)"))
		return "M could be minutes or months. Write 6min, or days such as 180d.";
	if (!fnmatch("*[0-9]*( )@(mo|y)*", text, FNM_EXTMATCH | FNM_CASEFOLD))
		return "Months and years differ in length. Give days, such as 180d.";
	return NULL;
}

/* In capitals, since strptime() minds the case of T and Z, and with no white space round it. */
static char *normal_form(const char *text)
{
	char *copy = str_copy(text + strspn(text, " \t")), *end = copy;

	for (; *end; end++)
		*end = (char)toupper((unsigned char)*end);
	while (end > copy && isspace((unsigned char)end[-1]))
		*--end = '\0';
	return copy;
}

const char *parse_time(const char *typed, uint64_t now_unix_ns, uint64_t *unix_ns)
{
	if (strlen(typed) > 64)
		return unknown_form;
	scoped_free char *text = normal_form(typed);
	const char *problem = long_span_problem(typed);

	if (problem)
		return problem;
	if (strcmp(text, "NOW") == 0)
		return parse_age("0", now_unix_ns, unix_ns);
	if (matches(text, "@+([0-9])?(.+([0-9]))"))
		return store(strtold(text + 1, NULL), unix_ns);
	if (matches(text, "+([0-9])?(.+([0-9]))"))
		return parse_number(text, now_unix_ns, unix_ns);
	bool is_age = matches(text, "* AGO");

	if (is_age)
		*strrchr(text, ' ') = '\0';
	problem =
		parse_age(text + (matches(text, "NOW-*") ? 4 : *text == '-'), now_unix_ns, unix_ns);
	if (!problem || is_age)
		return problem;
	return parse_calendar_time(text, (time_t)(now_unix_ns / NS_PER_SECOND), unix_ns);
}
