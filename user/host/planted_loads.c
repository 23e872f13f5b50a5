#include "host/planted_loads.h"

#include <pthread.h>
#include <sched.h>
#include <sys/param.h>

#include "arch/host.h"
#include "collect/collector.h"
#include "collect/machine.h"
#include "host/arena.h"
#include "process/memory.h"
#include "source/data_source.h"
#include "source/hardware.h"
#include "util/clock.h"
#include "util/scope.h"

/* Past any TLB, even one that joins eight pages in an entry. */
#define SPREAD_BYTES (512ULL << 20)
#define HUGE_BYTES (8ULL << 20)
#define LONGEST_LOAD_NS (2 * NS_PER_SECOND)
#define LONGEST_SILENCE_NS (500 * NS_PER_MS)
#define DRAIN_INTERVAL_NS (100 * NS_PER_MS)

enum {
	LINE_BYTES = 64,
	CACHED_BYTES = 4096, /* a page of 64K would not fit in L1 */
	ENOUGH_SAMPLES = 200,
	TURNS = 20000,
};

struct planting {
	struct arena arenas[PLANTED_LOADS];
	size_t bytes[PLANTED_LOADS];
	struct planted_results *results;
	uint64_t offset; /* where the chase stands */
	_Atomic bool is_shared;
};

static bool is_chase(enum planted_load load)
{
	return load != PLANTED_EVICTED && load != PLANTED_SHARED;
}

/* One line in each step, at a place that varies, so that they do not all share a cache set. */
static uint64_t link_offset(uint64_t index, size_t step_bytes)
{
	return index * step_bytes + index * LINE_BYTES % step_bytes;
}

/* By a full-period generator, whose order no prefetcher follows. */
static void link_chain(char *memory, size_t bytes, size_t step_bytes)
{
	uint64_t count = bytes / step_bytes;

	for (uint64_t i = 0; i < count; i++)
		*(uint64_t *)(memory + link_offset(i, step_bytes)) =
			link_offset((i * 1664525 + 1013904223) % count, step_bytes);
}

static size_t bytes_of(enum planted_load load)
{
	if (load == PLANTED_SPREAD)
		return SPREAD_BYTES;
	return load == PLANTED_HUGE ? MAX(HUGE_BYTES, machine_pmd_bytes()) : (size_t)getpagesize();
}

/* Returns why it cannot be run, or NULL. */
static const char *plant(struct planting *planting, enum planted_load load)
{
	uint64_t huge_before = memory_of_process(getpid()).huge_bytes;
	size_t bytes = bytes_of(load), page_bytes = getpagesize();
	struct arena *arena = &planting->arenas[load];
	bool is_huge = load == PLANTED_HUGE;

	if (bytes > memory_available_bytes() / 2 ||
	    arena_fill(arena, bytes, machine_pmd_bytes(),
		       is_huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE))
		return "too little memory is free";
	if (is_huge && memory_of_process(getpid()).huge_bytes < huge_before + bytes)
		return "the kernel gave no transparent huge pages";
	if (is_chase(load))
		link_chain(arena->bytes, bytes > page_bytes ? bytes : CACHED_BYTES,
			   bytes > page_bytes ? page_bytes : LINE_BYTES);
	planting->bytes[load] = bytes;
	planting->results->of[load].page_bytes = is_huge ? machine_pmd_bytes() : page_bytes;
	return NULL;
}

static void count_load(struct planted_counts *counts, const struct sample *sample)
{
	struct memory_source memory = data_source_decode(sample->key.data_source);
	bool has_missed = memory.hit == ANSWER_NO;

	counts->loads++;
	counts->with_level += memory.level != LEVEL_UNKNOWN;
	counts->in_l1 += memory.level == LEVEL_L1 && !has_missed;
	counts->beyond_caches +=
		memory.level >= LEVEL_RAM || (memory.level >= LEVEL_L3 && has_missed);
	counts->with_tlb += memory.tlb_hit != ANSWER_UNKNOWN;
	counts->tlb_misses += memory.tlb_hit == ANSWER_NO;
	counts->with_size += sample->key.page_shift != 0;
	counts->right_size += 1ULL << sample->key.page_shift == counts->page_bytes;
	counts->contended += memory.snoop == SNOOP_HITM || memory.snoop == SNOOP_PEER;
	counts->latency_cycles += sample->latency_cycles;
	counts->latency_samples += sample->latency_cycles != 0;
}

static void note_sample(void *context, const struct sample *sample,
			uint32_t tally_id __attribute__((unused)))
{
	const struct planting *planting = context;
	struct planted_results *results = planting->results;
	uint64_t ip = sample->key.ip - (sample->key.flags & SAMPLE_EXACT_IP ? 0 : LOOP_INSN_BYTES);
	bool is_at_load = ip == (uintptr_t)stalled_load;

	results->at_load += is_at_load;
	for (enum planted_load load = 0; sample->key.address_quality && load < PLANTED_LOADS;
	     load++) {
		uint64_t offset = sample->address - (uintptr_t)planting->arenas[load].bytes;

		if (offset >= planting->bytes[load])
			continue;
		results->in_chain += is_chase(load);
		results->at_load_in_chain +=
			is_chase(load) && is_at_load && offset % LINE_BYTES == 0;
		results->of[load].stores += sample->key.op == OP_STORE || sample->key.op == OP_RMW;
		if (sample->key.op != OP_STORE)
			count_load(&results->of[load], sample);
	}
}

static void share_line(struct planting *planting)
{
	volatile uint64_t *line = (uint64_t *)planting->arenas[PLANTED_SHARED].bytes;

	/* The fence keeps each load from being served by the store before it. */
	for (int i = 0; i < TURNS; i++) {
		line[0] = line[1];
		__atomic_thread_fence(__ATOMIC_SEQ_CST);
	}
}

static void take_turn(struct planting *planting, enum planted_load load)
{
	const char *memory = planting->arenas[load].bytes;

	if (load == PLANTED_SHARED)
		share_line(planting);
	else if (load == PLANTED_EVICTED)
		miss_cache(memory, TURNS);
	else
		planting->offset = stall_loop(memory, planting->offset, TURNS);
}

static int run_load(struct planting *planting, enum planted_load load, struct collector *collector)
{
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	const struct planted_counts *counts = &planting->results->of[load];
	int error = 0;

	planting->offset = 0;
	/* On a busy machine, two threads may take a while to run at the same time. */
	while (!error &&
	       clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns <
		       (counts->loads ? LONGEST_LOAD_NS : LONGEST_SILENCE_NS) &&
	       (load == PLANTED_SHARED ? counts->contended : counts->loads) < ENOUGH_SAMPLES) {
		for (int i = 0; i < (load == PLANTED_CACHED ? 50 : 1); i++)
			take_turn(planting, load);
		error = collector_service(collector);
	}
	return error;
}

static void *keep_sharing(void *context)
{
	struct planting *planting = context;

	while (planting->is_shared)
		share_line(planting);
	return NULL;
}

/* The threads of one core share its caches, and so snoop nothing. */
static int cpu_of_another_core(int here, const cpu_set_t *allowed)
{
	scoped_free char *path =
		str_format("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", here);
	struct cpu_set siblings = { 0 };

	cpu_set_read(&siblings, path);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (cpu != here && CPU_ISSET(cpu, allowed) && !cpu_set_has(&siblings, cpu))
			return cpu;
	return -1;
}

static void pin(pthread_t thread, int cpu)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	pthread_setaffinity_np(thread, sizeof(one), &one);
}

static int run_on_two_cores(struct planting *planting, struct collector *collector)
{
	int here = sched_getcpu(), other = -1;
	cpu_set_t allowed;
	pthread_t thread;

	if (here >= 0 && !sched_getaffinity(0, sizeof(allowed), &allowed))
		other = cpu_of_another_core(here, &allowed);
	planting->is_shared = true;
	if (other < 0 || pthread_create(&thread, NULL, keep_sharing, planting)) {
		planting->results->of[PLANTED_SHARED].why_not_run =
			"it needs a thread on a second core";
		return 0;
	}
	pin(thread, other);
	pin(pthread_self(), here);
	int error = run_load(planting, PLANTED_SHARED, collector);

	planting->is_shared = false;
	pthread_join(thread, NULL);
	sched_setaffinity(0, sizeof(allowed), &allowed);
	return error;
}

static int run_loads(struct planting *planting, struct collector *collector)
{
	struct planted_counts *counts = planting->results->of;
	struct tally *tally = NULL;
	int error = 0;

	for (enum planted_load load = 0; !error && load < PLANTED_LOADS; load++) {
		if (load > PLANTED_EVICTED && !counts[PLANTED_CACHED].loads &&
		    !counts[PLANTED_EVICTED].loads)
			counts[load].why_not_run = "the first loads had no samples";
		if (!counts[load].why_not_run)
			error = load == PLANTED_SHARED ? run_on_two_cores(planting, collector)
						       : run_load(planting, load, collector);
	}
	collector_stop(collector);
	error = error ?: collector_cut(collector, &tally);
	tally_destroy(tally);
	return error;
}

int planted_loads_sample(enum source source, struct planted_results *results)
{
	struct planting planting = { .results = results };
	uint32_t pid = getpid();
	struct collector_options options = {
		.targets.pids = { &pid, 1, 1 },
		.source = { source, .user_only = true,
			    .min_latency_cycles = source == SOURCE_PEBS ? PEBS_LOWEST_LATENCY : 0 },
		.drain_interval_ns = DRAIN_INTERVAL_NS,
		.on_sample = note_sample,
		.context = &planting,
	};
	struct collector *collector = NULL;

	*results = (struct planted_results){ 0 };
	for (enum planted_load load = 0; load < PLANTED_LOADS; load++)
		results->of[load].why_not_run = plant(&planting, load);
	int error = collector_start(&options, &collector) ?: run_loads(&planting, collector);

	collector_destroy(collector);
	for (enum planted_load load = 0; load < PLANTED_LOADS; load++)
		arena_drop(&planting.arenas[load]);
	return error;
}
