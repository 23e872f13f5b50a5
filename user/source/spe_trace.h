/* What turns SPE records into samples, live and from a file: their time, and whose they are. */
#pragma once

#include "records.h"
#include "source/perf_sample.h"
#include "source/spe.h"
#include "util/table.h"
#include "util/vec.h"

/* From ticks of the system counter to perf's clock, as the kernel publishes it. */
struct counter_clock {
	uint64_t multiplier; /* 0 if there is no conversion */
	uint64_t shift, zero_ns, base_ticks, mask;
	bool wraps;
};

uint64_t counter_clock_ns(const struct counter_clock *clock, uint64_t ticks);

#define UNKNOWN_THREAD UINT32_MAX

struct thread_id {
	uint32_t tid, pid;
};

struct cpu_turn {
	uint64_t since_ns;
	struct thread_id thread;
};

/* Which thread ran where and when. A record names its thread only on some kernels. */
struct schedule {
	struct table threads;		/* struct thread_id */
	VEC(VEC(struct cpu_turn)) cpus; /* oldest first */
};

void schedule_init(struct schedule *schedule);
void schedule_deinit(struct schedule *schedule);
void schedule_add_thread(struct schedule *schedule, struct thread_id thread);
/* Call it in the order of time. */
void schedule_add_turn(struct schedule *schedule, uint32_t cpu, struct cpu_turn turn);
/* It is not known who ran on `cpu` after its last turn began, until the next is added. */
void schedule_end_turn(struct schedule *schedule, uint32_t cpu);
/* A thread that was never announced is taken for a process. */
struct thread_id schedule_thread(const struct schedule *schedule, uint32_t tid);
/* False if it is not known who ran there then. */
bool schedule_running(const struct schedule *schedule, uint32_t cpu, uint64_t time_ns,
		      struct thread_id *thread);
/* Drops the turns on `cpu` but the last. */
void schedule_forget(struct schedule *schedule, uint32_t cpu);

/* Whether a record of the kernel's says that a thread begins to run, and which. */
bool thread_of_turn(uint32_t type, uint16_t misc, struct cursor body,
		    const struct perf_sample *trailer, struct thread_id *thread);

/* The sample for a record of an access, without its thread, CPU, time and page sizes. */
struct sample spe_sample(const struct spe_record *record, uint64_t midr, uint64_t period);
