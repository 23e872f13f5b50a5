/* The metrics of made-up intervals. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "output/prometheus.h"
#include "util/clock.h"
#include "util/scope.h"

enum {
	BASE = 12,
	HUGE = 21,
};

/* Each sample is a second. The kernel's are of zeroing. */
struct load {
	const char *service, *mapping;
	uint8_t page_shift;
	uint64_t samples;
};

static void add_load(struct profile *profile, const struct load *load)
{
	struct profile_process process = { .comm = profile_name(profile, "java"),
					   .service = profile_name(profile, load->service) };

	process.pid = process.service;
	struct profile_mapping mapping = { .process = table_intern(&profile->processes, &process),
					   .name = profile_name(profile, load->mapping) };
	struct profile_row row = {
		1,
		mapping.process,
		.mapping = table_intern(&profile->mappings, &mapping),
		.facts = { .op = OP_LOAD,
			   .page_shift = load->page_shift,
			   .kernel_work =
				   same_text(load->mapping, "[kernel]") ? KERNEL_WORK_ZEROING : 0 },
		.totals = { load->samples, .weight = load->samples * NS_PER_SECOND },
	};

	table_intern(&profile->rows, &row);
}

/* `loads` end with a zeroed one. The caller frees the text. */
static char *text_after(struct metrics *metrics, const struct load *loads)
{
	scoped_profile *profile = profile_create();
	scoped(advice_report_deinit) struct advice_report report;
	char *text;
	size_t bytes;
	FILE *out = mem_stream(&text, &bytes);

	vec_push(&profile->runs, { .base_page_bytes = 1 << BASE, .pmd_page_bytes = 1 << HUGE });
	for (; loads->service; loads++)
		add_load(profile, loads);
	advice_report_init(&report, profile);
	metrics_add(metrics, &report, &(service_memory_list){ 0 });
	metrics_write(metrics, &(struct interval_counts){ 0 }, out);
	fclose(out);
	return text;
}

#define AFTER(metrics, ...) text_after(metrics, (const struct load[]){ __VA_ARGS__, { 0 } })

/* Of the series that start so; -1 if there is none. */
static int64_t sum_of(const char *text, const char *start)
{
	scoped_free char *line = str_format("\n%s", start);
	int64_t sum = strstr(text, line) ? 0 : -1;

	while ((text = strstr(text, line))) {
		text = strstr(text, "} ");
		sum += strtoll(text + 1, NULL, 10);
	}
	return sum;
}

#define TIME_OF "pgbpf_service_cpu_seconds_total{service="
#define RATIO_OF "pgbpf_huge_page_ratio{comm=\"java\",service="

static void the_ratio_is_of_enough_accesses_to_own_memory(void **state)
{
	struct metrics *metrics = metrics_create(500, 0);
	scoped_free char *text =
		AFTER(metrics, { "base", "[heap]", BASE, 37 }, { "base", "[kernel]", HUGE, 63 },
		      { "idle", "[kernel]", HUGE, 500 }, { "few", "[heap]", HUGE, 29 },
		      { "few", "[heap]", 0, 500 }, { "mixed", "[heap]", HUGE, 30 },
		      { "mixed", "[anon]", BASE, 10 }, { "mixed", "[kernel]", BASE, 99 });

	assert_non_null(strstr(text, RATIO_OF "\"base\"} 0.0000\n"));
	assert_non_null(strstr(text, RATIO_OF "\"mixed\"} 0.7500\n"));
	assert_null(strstr(text, RATIO_OF "\"idle\""));
	assert_null(strstr(text, RATIO_OF "\"few\""));
	assert_non_null(strstr(text, "service=\"base\",memory=\"kernel\",page_size=\"2M\"} 63.0"));
	assert_non_null(strstr(text, "service=\"base\",page_size=\"4K\"} 37.0"));
	scoped_free char *later = AFTER(metrics, { "few", "[heap]", HUGE, 1 });

	assert_null(strstr(later, RATIO_OF));
	metrics_destroy(metrics);
	(void)state;
}

static void the_heaviest_services_have_series_and_the_rest_is_summed(void **state)
{
	struct metrics *metrics = metrics_create(2, 0);
	scoped_free char *first =
		AFTER(metrics, { "c", "[heap]", BASE, 5 }, { "b", "[heap]", BASE, 20 },
		      { "a", "[heap]", BASE, 15 }, { "(other)", "[heap]", BASE, 90 },
		      { "a", "[kernel]", HUGE, 15 });

	assert_int_equal(sum_of(first, TIME_OF "\"a\",kernel_work=\"zeroing\""), 15);
	assert_int_equal(sum_of(first, TIME_OF "\"a\",kernel_work=\"fault\""), 0);
	assert_int_equal(sum_of(first, TIME_OF "\"c\""), -1);
	assert_int_equal(sum_of(first, TIME_OF "\"(other)\""), 95);
	assert_int_equal(sum_of(first, TIME_OF), 145);
	assert_int_equal(sum_of(first, "pgbpf_sampled_cpu_seconds_total{"), 145);
	scoped_free char *next = AFTER(metrics, { "c", "[heap]", BASE, 50 },
				       { "b", "[heap]", BASE, 1 }, { "a", "[heap]", BASE, 2 });

	assert_int_equal(sum_of(next, TIME_OF "\"a\""), 32);
	assert_int_equal(sum_of(next, TIME_OF "\"b\""), -1);
	assert_int_equal(sum_of(next, TIME_OF "\"c\""), 50);
	assert_int_equal(sum_of(next, TIME_OF "\"(other)\""), 96);
	metrics_destroy(metrics);
	(void)state;
}

static void a_newcomer_sets_back_no_counter(void **state)
{
	struct metrics *metrics = metrics_create(2, 0);

	free(AFTER(metrics, { "a", "[heap]", BASE, 8 }, { "b", "[heap]", BASE, 16 }));
	scoped_free char *text =
		AFTER(metrics, { "c", "[heap]", BASE, 50 }, { "a", "[heap]", BASE, 20 });

	assert_int_equal(sum_of(text, TIME_OF "\"a\""), 28);
	assert_int_equal(sum_of(text, TIME_OF "\"c\""), 50);
	metrics_destroy(metrics);
	(void)state;
}

static void a_counter_outlasts_a_pause_and_then_ends(void **state)
{
	struct metrics *metrics = metrics_create(500, 0);

	free(AFTER(metrics, { "once", "[heap]", BASE, 7 }));
	for (int idle = 1; idle <= IDLE_INTERVALS; idle++) {
		scoped_free char *text = AFTER(metrics, { "steady", "[heap]", BASE, 1 });

		assert_int_equal(sum_of(text, TIME_OF "\"steady\""), idle);
		assert_int_equal(sum_of(text, TIME_OF "\"once\""), idle < IDLE_INTERVALS ? 7 : -1);
		assert_int_equal(!!strstr(text, "\"once\""), idle < IDLE_INTERVALS);
	}
	metrics_destroy(metrics);
	(void)state;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_ratio_is_of_enough_accesses_to_own_memory),
		cmocka_unit_test(the_heaviest_services_have_series_and_the_rest_is_summed),
		cmocka_unit_test(a_newcomer_sets_back_no_counter),
		cmocka_unit_test(a_counter_outlasts_a_pause_and_then_ends),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
