#include "source/events.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/file.h"
#include "util/scope.h"

enum {
	/* Not a round number, so that it does not fall in step with periodic work. */
	DEFAULT_TIMER_HZ = 499,
};

int event_open(const struct perf_event_attr *attr, int cpu, int leader_fd)
{
	struct perf_event_attr sized = *attr;

	sized.size = sizeof(sized);
	int fd = (int)syscall(SYS_perf_event_open, &sized, cpu < 0 ? 0 : -1, cpu, leader_fd,
			      PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

bool kernel_accepts_page_sizes(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE,
		.disabled = 1,
		.exclude_kernel = 1,
	};
	scoped_fd fd = event_open(&attr, -1, -1);

	return fd >= 0;
}

uint64_t most_samples_per_second(void)
{
	int64_t most = 0;

	file_read_number(&most, "/proc/sys/kernel/perf_event_max_sample_rate");
	return most;
}

/* No PERF_SAMPLE_PERIOD: with it, a software event ignores its period and always fires. */
static void add_software_event(struct event_plan *plan, const struct source_request *request,
			       const char *name, uint64_t config, uint64_t period,
			       uint64_t sample_type)
{
	vec_push(&plan->events, {
		.name = name,
		.attr = {
			.type = PERF_TYPE_SOFTWARE,
			.config = config,
			.sample_period = period,
			.sample_type = sample_type,
			.exclude_kernel = request->user_only,
			.exclude_idle = 1,
		},
	});
}

static void plan_timer(const struct source_request *request, uint64_t page_sizes,
		       struct event_plan *plan)
{
	plan->source = SOURCE_TIMER;
	plan->unit = UNIT_CPU_TIME;
	plan->period = request->period;
	if (!plan->period)
		plan->frequency_hz = request->frequency_hz ?: DEFAULT_TIMER_HZ;
	add_software_event(plan, request, "cpu-clock", PERF_COUNT_SW_CPU_CLOCK,
			   plan->period ?: NS_PER_SECOND / plan->frequency_hz,
			   page_sizes & PERF_SAMPLE_CODE_PAGE_SIZE);
}

/* These two fire once the page is there. `page-faults` fires before, and so sees no size. */
static void plan_faults(const struct source_request *request, uint64_t page_sizes,
			struct event_plan *plan)
{
	plan->source = SOURCE_FAULTS;
	plan->unit = UNIT_FAULTS;
	plan->period = request->period ?: 1;
	add_software_event(plan, request, "minor-faults", PERF_COUNT_SW_PAGE_FAULTS_MIN,
			   plan->period, PERF_SAMPLE_ADDR | page_sizes);
	add_software_event(plan, request, "major-faults", PERF_COUNT_SW_PAGE_FAULTS_MAJ,
			   plan->period, PERF_SAMPLE_ADDR | page_sizes);
}

void plan_software_events(const struct source_request *request, struct event_plan *plan)
{
	uint64_t page_sizes = !request->own_walk && kernel_accepts_page_sizes()
				      ? PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE
				      : 0;

	if (request->source == SOURCE_FAULTS)
		plan_faults(request, page_sizes, plan);
	else
		plan_timer(request, page_sizes, plan);
}

void plan_note(struct event_plan *plan, const char *format, ...)
{
	char clause[sizeof(plan->note)];
	size_t used = strlen(plan->note);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(clause, sizeof(clause), format, arguments);
	va_end(arguments);
	if (!strstr(plan->note, clause))
		snprintf(plan->note + used, sizeof(plan->note) - used, "%s%.*s", used ? "; " : "",
			 (int)sizeof(clause) - 3, clause);
}

void plan_drop_beside(struct sampling_plan *plan, const char *cause)
{
	plan->main.note[0] = '\0';
	plan_note(&plan->main, "%s", cause);
	vec_free(&plan->beside.events);
	plan->beside = (struct event_plan){ 0 };
}

void plan_deinit(struct sampling_plan *plan)
{
	vec_free(&plan->main.events);
	vec_free(&plan->beside.events);
}
