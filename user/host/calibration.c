/* Times random reads of growing footprints, on base pages and on huge ones in turn. */
#include "host/calibration.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "host/arena.h"
#include "process/memory.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/median.h"
#include "util/scope.h"
#include "util/units.h"

enum {
	ROUNDS = 25,
	WARMING_READS = 600000,
	CHASE_READS = 30000,
	GATHER_READS = 200000,
	LINE_BYTES = 64,
};

#define FIRST_FOOTPRINT_BYTES (4ULL << 20)
#define DEFAULT_CAP_BYTES (2ULL << 30)

static int fill(struct arena *arena, size_t bytes, size_t huge_page_bytes, int advice)
{
	int error = arena_fill(arena, bytes, huge_page_bytes, advice);

	return error ? fail(error, "cannot map %s to calibrate: %s. Give a smaller --memory.",
			    format_size(bytes).text, strerror(-error))
		     : 0;
}

/* Picoseconds for each read. In a chase, each address waits for the read before. */
static inline __attribute__((always_inline)) double
time_reads(const struct arena *arena, uint64_t footprint_bytes, int reads, bool chase)
{
	uint64_t mask = footprint_bytes - LINE_BYTES;
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), state = start_ns;

	for (int i = 0; i < reads; i++) {
		uint64_t value;

		state = state * 6364136223846793005ULL + 1442695040888963407ULL;
		value = *(const volatile uint64_t *)(arena->bytes + (state >> 20 & mask));
		if (chase)
			state += value;
	}
	return 1000.0 * (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / reads;
}

enum {
	BASE,
	HUGE,
	SIZES
};

struct timings {
	double chase[SIZES][ROUNDS], gather[SIZES][ROUNDS];
};

static void time_round(const struct arena *arenas, uint64_t footprint_bytes, int round,
		       struct timings *timings)
{
	for (int turn = 0; turn < SIZES; turn++) {
		int size = (turn + round) % SIZES;

		time_reads(&arenas[size], footprint_bytes, WARMING_READS, false);
		timings->gather[size][round] =
			time_reads(&arenas[size], footprint_bytes, GATHER_READS, false);
		timings->chase[size][round] =
			time_reads(&arenas[size], footprint_bytes, CHASE_READS, true);
	}
}

/* Neighbours disturb both halves of a round alike, so the ratio is steadier than either. */
static void summarize(double times[SIZES][ROUNDS], uint32_t *base_ps, uint32_t *huge_ps)
{
	for (int round = 0; round < ROUNDS; round++)
		times[HUGE][round] /= MAX(times[BASE][round], 1);
	*base_ps = (uint32_t)median(times[BASE], ROUNDS);
	*huge_ps = (uint32_t)(*base_ps * median(times[HUGE], ROUNDS));
}

static void measure(struct calibration *calibration, const struct arena *arenas)
{
	scoped_free struct timings *timings = mem_alloc(calibration->count, sizeof(*timings));

	for (int round = 0; round < ROUNDS; round++)
		for (size_t i = 0; i < calibration->count; i++)
			time_round(arenas, calibration->points[i].footprint_bytes, round,
				   &timings[i]);
	for (size_t i = 0; i < calibration->count; i++) {
		struct profile_calibration *point = &calibration->points[i];

		summarize(timings[i].chase, &point->chase_base_ps, &point->chase_huge_ps);
		summarize(timings[i].gather, &point->gather_base_ps, &point->gather_huge_ps);
	}
}

uint64_t calibration_default_cap(void)
{
	return MAX(MIN(DEFAULT_CAP_BYTES, memory_available_bytes() / 4), CALIBRATION_LEAST_BYTES);
}

static int fill_huge(struct arena *arena, uint64_t bytes, uint64_t huge_page_bytes)
{
	uint64_t before = memory_of_process(getpid()).huge_bytes, got;
	int error = fill(arena, bytes, huge_page_bytes, MADV_HUGEPAGE);

	got = memory_of_process(getpid()).huge_bytes - before;
	if (error || got >= bytes - bytes / 20)
		return error;
	return fail(-ENOMEM,
		    "cannot calibrate: the kernel gave huge pages for only %s of %s. Set " THP_SYSFS
		    "/enabled to madvise, clear PR_SET_THP_DISABLE, or give a smaller --memory.",
		    format_size(got).text, format_size(bytes).text);
}

int calibration_measure(struct calibration *calibration, uint64_t cap_bytes)
{
	scoped(arena_drop) struct arena base = { 0 }, huge = { 0 };
	uint64_t huge_page_bytes = memory_huge_page_bytes(), bytes;
	int error;

	*calibration = (struct calibration){ 0 };
	for (bytes = FIRST_FOOTPRINT_BYTES;
	     bytes <= cap_bytes / SIZES && calibration->count < CALIBRATION_POINTS; bytes *= 2)
		calibration->points[calibration->count++].footprint_bytes = bytes;
	bytes /= 2;
	calibration->memory_bytes = SIZES * bytes;
	if (!huge_page_bytes)
		return fail(
			-ENOTSUP,
			"cannot calibrate: this kernel has no transparent huge pages (CONFIG_TRANSPARENT_HUGEPAGE).");
	if (calibration->memory_bytes > memory_available_bytes())
		return fail(
			-ENOMEM,
			"cannot calibrate in %s: only %s is available. Give a smaller --memory.",
			format_size(calibration->memory_bytes).text,
			format_size(memory_available_bytes()).text);
	log_note("timing base and huge pages in %s of memory; this takes about ten seconds.",
		 format_size(calibration->memory_bytes).text);
	error = fill_huge(&huge, bytes, huge_page_bytes)
			?: fill(&base, bytes, huge_page_bytes, MADV_NOHUGEPAGE);
	if (!error)
		measure(calibration, (struct arena[]){ [BASE] = base, [HUGE] = huge });
	return error;
}
