#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/dates.h"
#include "util/suggest.h"
#include "util/units.h"

#define REFUSED UINT64_MAX
#define NEW_YEAR (1767225600 * NS_PER_SECOND)

struct example {
	const char *text;
	uint64_t value;
};

static void check(int (*parse)(const char *, uint64_t *), const struct example *examples)
{
	for (; examples->text; examples++) {
		uint64_t value = 0;

		if (parse(examples->text, &value))
			value = REFUSED;
		if (value != examples->value)
			fail_msg("'%s' gave %llu", examples->text, (unsigned long long)value);
	}
}

static void durations(void **state)
{
	(void)state;
	check(parse_duration, (const struct example[]){ { "30", 30 * NS_PER_SECOND },
							{ "30S", 30 * NS_PER_SECOND },
							{ "1.5m", 90 * NS_PER_SECOND },
							{ ".1", 100 * NS_PER_MS },
							{ "250ms", 250 * NS_PER_MS },
							{ "1h 30 min", 5400 * NS_PER_SECOND },
							{ "7d", 604800 * NS_PER_SECOND },
							{ "", REFUSED },
							{ "s", REFUSED },
							{ "-1", REFUSED },
							{ "1h  30s\r", 3630 * NS_PER_SECOND },
							{ "1h30", REFUSED },
							{ "1 2", REFUSED },
							{ "1,5m", REFUSED },
							{ "1e3", REFUSED },
							{ "nan", REFUSED },
							{ "999999w", REFUSED },
							{ 0 } });
}

static void sizes(void **state)
{
	(void)state;
	check(parse_size, (const struct example[]){ { "4096", 4096 },
						    { "4k", 4096 },
						    { "2M", 2 << 20 },
						    { "2MiB", 2 << 20 },
						    { "2mb", 2 << 20 },
						    { "2Gi", 2ULL << 30 },
						    { "1.5 G", 3 << 29 },
						    { "2X", REFUSED },
						    { "2M2", REFUSED },
						    { "99999999999T", REFUSED },
						    { 0 } });
}

static void counts(void **state)
{
	(void)state;
	check(parse_count, (const struct example[]){ { "0", 0 },
						     { "4,000", 4000 },
						     { "4k", 4000 },
						     { "1.1kHz", 1100 },
						     { "0x1c", 28 },
						     { "1.5", REFUSED },
						     { "1,2", REFUSED },
						     { "1.000", REFUSED },
						     { "0x", REFUSED },
						     { "0xfffffffffffffffff", REFUSED },
						     { 0 } });
}

static int parse_time_at_new_year(const char *text, uint64_t *unix_ns)
{
	return parse_time(text, NEW_YEAR, unix_ns) != NULL;
}

static void times(void **state)
{
	const uint64_t hour = 3600 * NS_PER_SECOND;

	(void)state;
	setenv("TZ", "EAST-2", 1);
	check(parse_time_at_new_year,
	      (const struct example[]){
		      { "now", NEW_YEAR },
		      { "2h", NEW_YEAR - 2 * hour },
		      { "2 hours ago", NEW_YEAR - 2 * hour },
		      { "2026-01-01T00:00:00Z", NEW_YEAR },
		      { "20260101T000000Z", NEW_YEAR },
		      { "2026-01-01T00:00:00.5+00:00", NEW_YEAR + NS_PER_SECOND / 2 },
		      { "2026-01-01 01:00-02:00", NEW_YEAR + 3 * hour },
		      { "2026-01-01", NEW_YEAR - 2 * hour },
		      { "2026-02-30", REFUSED },
		      { "2026-01-01T25:00", REFUSED },
		      { "soon", REFUSED },
		      { "", REFUSED },
		      { "3600", NEW_YEAR - hour },
		      { "259200", NEW_YEAR - 72 * hour },
		      { "31536000", NEW_YEAR - 8760 * hour },
		      { "-1h", NEW_YEAR - hour },
		      { "now-1h", NEW_YEAR - hour },
		      { "60m", NEW_YEAR - hour },
		      { "1H60M", NEW_YEAR - 2 * hour },
		      { "20251231", NEW_YEAR - 26 * hour },
		      { "202601010300", NEW_YEAR + hour },
		      { "20260101030000", NEW_YEAR + hour },
		      { "20260101T0300", NEW_YEAR + hour },
		      { " 2026/1/1 3:00\r", NEW_YEAR + hour },
		      { "2026-01-01t00:00:00,5z", NEW_YEAR + NS_PER_SECOND / 2 },
		      { "2026-01-01 01:00 UTC", NEW_YEAR + hour },
		      { "2026-01-01 01:00:00 +0100", NEW_YEAR },
		      { "1767225600", NEW_YEAR },
		      { "1767225600.5", NEW_YEAR + NS_PER_SECOND / 2 },
		      { "1767225600000", NEW_YEAR },
		      { "1767225600000000000", NEW_YEAR },
		      { "@3600", hour },
		      { "@0", 1 },
		      { "1970-01-01Z", 1 },
		      { "09:00", NEW_YEAR + 7 * hour },
		      { "9:00:00Z", NEW_YEAR + 9 * hour },
		      { "23:00-01:00", NEW_YEAR },
		      { "12am", NEW_YEAR - 2 * hour },
		      { "1:00 PM", NEW_YEAR + 11 * hour },
		      { "today", NEW_YEAR - 2 * hour },
		      { "Yesterday", NEW_YEAR - 26 * hour },
		      { "yesterday 9pm", NEW_YEAR - 5 * hour },
		      { "tomorrow", NEW_YEAR + 22 * hour },
		      { "2026", REFUSED },
		      { "202512", REFUSED },
		      { "251231", REFUSED },
		      { "0900", REFUSED },
		      { "20251331", REFUSED },
		      { "20250230", REFUSED },
		      { "31122025", REFUSED },
		      { "2026010109", REFUSED },
		      { "176722560", REFUSED },
		      { "6M", REFUSED },
		      { "6 months ago", REFUSED },
		      { "01/02/2026", REFUSED },
		      { "25-12-31", REFUSED },
		      { "2026-01", REFUSED },
		      { "2026-01-01-09:00", REFUSED },
		      { "2026-01-01 9", REFUSED },
		      { "2026-01-01 09:00 CET", REFUSED },
		      { "2026-01-01 09:00 UTC+1", REFUSED },
		      { "24:30", REFUSED },
		      { "13pm", REFUSED },
		      { "09:00 ago", REFUSED },
		      { "09.00h30", REFUSED },
		      { "9999-01-01", REFUSED },
		      { 0 } });
}

static void printing(void **state)
{
	(void)state;
	assert_string_equal(format_size(4096).text, "4K");
	assert_string_equal(format_size(3 << 29).text, "1.5G");
	assert_string_equal(format_size((1 << 20) - 1).text, "1M");
	assert_string_equal(format_size(UINT64_MAX).text, "16E");
	assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
	assert_string_equal(format_duration(30020 * NS_PER_MS).text, "30 s");
	assert_string_equal(format_duration(86400 * NS_PER_SECOND).text, "24 h");
	assert_string_equal(format_percent(0.01).text, "<0.1%");
	assert_string_equal(format_percent(0.4).text, "0.4%");
}

static const char *nearest(const char *typed)
{
	static const char *const words[] = { "page_size_from", "page_size", "pid", "type" };
	struct suggestion suggestion = { .typed = typed };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		suggestion_offer(&suggestion, words[i]);
	return suggestion.best;
}

static void near_misses(void **state)
{
	(void)state;
	assert_string_equal(nearest("tpye"), "type");
	assert_string_equal(nearest("PageSize"), "page_size");
	assert_string_equal(nearest("page"), "page_size");
	assert_null(nearest("banana"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations), cmocka_unit_test(sizes),
		cmocka_unit_test(counts),    cmocka_unit_test(times),
		cmocka_unit_test(printing),  cmocka_unit_test(near_misses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
