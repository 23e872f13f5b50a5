#include "host/self_test.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/host.h"
#include "collect/collector.h"
#include "util/clock.h"
#include "util/log.h"

#define PLANTED_BYTES (64ULL << 20)
#define TIMER_TRIAL_NS (300 * NS_PER_MS)

enum {
	TIMER_TRIAL_HZ = 999,
	PLANTED_FAULTS = 256,
	LINE_BYTES = 64,
};

struct planting {
	char *memory;
	struct timer_trial *timer;
	struct fault_trial *faults;
};

static bool is_planted(const struct planting *planting, const struct sample *sample)
{
	return sample->key.address_quality &&
	       sample->address - (uintptr_t)planting->memory < PLANTED_BYTES;
}

static void note_timer_sample(void *context, const struct sample *sample,
			      uint32_t tally_id __attribute__((unused)))
{
	const struct planting *planting = context;
	uint64_t skid = (sample->key.ip - (uintptr_t)stalled_load) / LOOP_INSN_BYTES;

	if (sample->key.ip < (uintptr_t)stalled_load || sample->key.ip >= (uintptr_t)stall_loop_end)
		return;
	planting->timer->samples++;
	if (skid < SKID_LIMIT)
		planting->timer->samples_by_skid[skid]++;
	planting->timer->addressed += is_planted(planting, sample) && sample->key.page_shift;
}

static void note_fault(void *context, const struct sample *sample,
		       uint32_t tally_id __attribute__((unused)))
{
	const struct planting *planting = context;

	if (!is_planted(planting, sample))
		return;
	planting->faults->counted++;
	planting->faults->sized_by_kernel += sample->key.page_size_from == PAGE_FROM_KERNEL;
	planting->faults->sized_by_walk += sample->key.page_shift && sample->physical_address;
}

static void stall(const struct planting *planting, struct collector *collector)
{
	uint64_t lines = PLANTED_BYTES / LINE_BYTES, offset = 0;

	/* A full-period generator, whose order no prefetcher follows. */
	for (uint64_t line = 0; line < lines; line++)
		*(uint64_t *)(planting->memory + line * LINE_BYTES) =
			(line * 1664525 + 1013904223) % lines * LINE_BYTES;
	uint64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + TIMER_TRIAL_NS;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns && !collector_service(collector))
		offset = stall_loop(planting->memory, offset, lines / 16);
}

static void touch(const struct planting *planting)
{
	planting->faults->planted = PLANTED_FAULTS;
	for (size_t page = 0; page < PLANTED_FAULTS; page++)
		*(volatile char *)(planting->memory + page * getpagesize()) = 1;
}

static int sample_ourselves(struct collector_options *options, const struct planting *planting)
{
	struct collector *collector;
	struct tally *tally = NULL;
	int error = collector_start(options, &collector);

	if (error)
		return error;
	if (planting->timer)
		stall(planting, collector);
	else
		touch(planting);
	collector_stop(collector);
	error = collector_cut(collector, &tally);
	tally_destroy(tally);
	collector_destroy(collector);
	return error;
}

static int run_trial(struct planting *planting)
{
	uint32_t pid = getpid();
	struct collector_options options = {
		.targets.pids = { &pid, 1, 1 },
		.source = { .source = planting->timer ? SOURCE_TIMER : SOURCE_FAULTS,
			    .frequency_hz = planting->timer ? TIMER_TRIAL_HZ : 0,
			    .user_only = true },
		.on_sample = planting->timer ? note_timer_sample : note_fault,
		.context = planting,
	};

	planting->memory = mmap(NULL, PLANTED_BYTES, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (planting->memory == MAP_FAILED)
		return fail(-errno, "cannot map memory for the test: %s. Raise `ulimit -v`.",
			    strerror(errno));
	madvise(planting->memory, PLANTED_BYTES, MADV_NOHUGEPAGE);
	int error = sample_ourselves(&options, planting);

	munmap(planting->memory, PLANTED_BYTES);
	return error;
}

int self_test_timer(struct timer_trial *trial)
{
	*trial = (struct timer_trial){ 0 };
	return run_trial(&(struct planting){ .timer = trial });
}

int self_test_faults(struct fault_trial *trial)
{
	*trial = (struct fault_trial){ 0 };
	return run_trial(&(struct planting){ .faults = trial });
}
