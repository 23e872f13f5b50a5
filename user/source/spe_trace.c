#include "source/spe_trace.h"

#include <string.h>

#include "memory_sample.h"
#include "util/bisect.h"
#include "util/cpus.h"

uint64_t counter_clock_ns(const struct counter_clock *clock, uint64_t ticks)
{
	if (clock->wraps)
		ticks = clock->base_ticks + ((ticks - clock->base_ticks) & clock->mask);
	return clock->zero_ns +
	       (uint64_t)((unsigned __int128)ticks * clock->multiplier >> (clock->shift & 63));
}

void schedule_init(struct schedule *schedule)
{
	*schedule = (struct schedule){ .threads = TABLE(struct thread_id, pid) };
}

void schedule_deinit(struct schedule *schedule)
{
	vec_each(turns, &schedule->cpus)
		vec_free(turns);
	vec_free(&schedule->cpus);
	table_clear(&schedule->threads);
}

void schedule_add_thread(struct schedule *schedule, struct thread_id thread)
{
	*(struct thread_id *)table_put(&schedule->threads, &thread, NULL) = thread;
}

void schedule_add_turn(struct schedule *schedule, uint32_t cpu, struct cpu_turn turn)
{
	if (cpu >= CPU_LIMIT)
		return;
	while (schedule->cpus.count <= cpu)
		vec_push(&schedule->cpus, { 0 });
	vec_push(&schedule->cpus.items[cpu], turn);
}

void schedule_end_turn(struct schedule *schedule, uint32_t cpu)
{
	size_t count = cpu < schedule->cpus.count ? schedule->cpus.items[cpu].count : 0;

	if (count)
		schedule->cpus.items[cpu].items[count - 1].thread =
			(struct thread_id){ UNKNOWN_THREAD, UNKNOWN_THREAD };
}

struct thread_id schedule_thread(const struct schedule *schedule, uint32_t tid)
{
	const struct thread_id *known = table_find(&schedule->threads, &tid);

	return known ? *known : (struct thread_id){ tid, tid };
}

bool schedule_running(const struct schedule *schedule, uint32_t cpu, uint64_t time_ns,
		      struct thread_id *thread)
{
	size_t begun = bisect(at, cpu < schedule->cpus.count ? schedule->cpus.items[cpu].count : 0,
			      schedule->cpus.items[cpu].items[at].since_ns <= time_ns);

	if (begun)
		*thread = schedule->cpus.items[cpu].items[begun - 1].thread;
	return begun;
}

void schedule_forget(struct schedule *schedule, uint32_t cpu)
{
	if (cpu >= schedule->cpus.count || !schedule->cpus.items[cpu].count)
		return;
	schedule->cpus.items[cpu].items[0] = *vec_last(&schedule->cpus.items[cpu]);
	schedule->cpus.items[cpu].count = 1;
}

bool thread_of_turn(uint32_t type, uint16_t misc, struct cursor body,
		    const struct perf_sample *trailer, struct thread_id *thread)
{
	bool leaves = misc & PERF_RECORD_MISC_SWITCH_OUT;

	/* These two name the thread; a switch that leaves names the next one. */
	if (type == PERF_RECORD_ITRACE_START || (type == PERF_RECORD_SWITCH_CPU_WIDE && leaves)) {
		thread->pid = cursor_u32(&body);
		thread->tid = cursor_u32(&body);
		return !body.failed;
	}
	*thread = (struct thread_id){ trailer->tid, trailer->pid };
	return type == PERF_RECORD_SWITCH && !leaves;
}

struct sample spe_sample(const struct spe_record *record, uint64_t midr, uint64_t period)
{
	struct sample sample = {
		.key.ip = record->ip,
		.key.flags = SAMPLE_EXACT_IP | (record->ip >> 63 ? SAMPLE_IN_KERNEL : 0),
		.weight = period,
		.physical_address = record->physical_address,
	};

	sample_set_access(&sample, spe_data_source(record, midr), record->address,
			  record->latency_cycles);
	return sample;
}
