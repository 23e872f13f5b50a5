#include "analysis/remedy_facts.h"

#include <sys/param.h>

#include "process/runtime.h"
#include "util/clock.h"

/* Any machine splits a huge page now and then, or finds none free. These are for a minute. */
enum {
	LEAST_EVENTS = 8,
	REGIONS_PER_EVENT = 20,
};

/* Where Go reserves its heap on 64-bit machines, unless it randomizes that. */
#define GO_HEAP_START 0xc000000000ULL
#define GO_ARENA_BYTES (64ULL << 20)

struct mark {
	const char *prefix;
	fact_set fact;
};

/* The names of processes and of their files, which may end in a version. */
static const struct mark programs[] = {
	{ "postgres", FACT(POSTGRES) },	  { "postmaster", FACT(POSTGRES) },
	{ "mariadbd", FACT(MARIADB) },	  { "mysqld", FACT(MARIADB) },
	{ "memcached", FACT(MEMCACHED) }, { "redis-server", FACT(REDIS) },
	{ "valkey-server", FACT(REDIS) }, { "keydb-server", FACT(REDIS) },
	{ "python", FACT(CPYTHON) },	  { "libpython", FACT(CPYTHON) },
	{ "node", FACT(NODE) },		  { "nodejs", FACT(NODE) },
	{ "libnode", FACT(NODE) },	  { 0 },
};

/* What is linked statically shows only in the sampled functions. */
static const struct mark symbols[] = {
	{ "_rjem_", FACT(RJEM_PREFIX) },  { "je_", FACT(JE_PREFIX) },
	{ "tcmalloc::", FACT(TCMALLOC) }, { "_mi_", FACT(MIMALLOC) },
	{ "mi_malloc", FACT(MIMALLOC) },  { "mi_free", FACT(MIMALLOC) },
	{ "runtime.", FACT(GO) },	  { 0 },
};

static const fact_set runtimes[] = {
	[RUNTIME_GLIBC] = FACT(GLIBC),	     [RUNTIME_JEMALLOC] = FACT(JEMALLOC),
	[RUNTIME_TCMALLOC] = FACT(TCMALLOC), [RUNTIME_MIMALLOC] = FACT(MIMALLOC),
	[RUNTIME_JVM] = FACT(JVM),	     [RUNTIME_GO] = FACT(GO),
};

static fact_set program_named(const char *path)
{
	const char *name = path ? basename(path) : NULL;

	for (const struct mark *mark = programs; mark->prefix; mark++)
		if (starts_with(name, mark->prefix) &&
		    strchr(".0123456789", name[strlen(mark->prefix)]))
			return mark->fact;
	return 0;
}

static fact_set allocator_with(const char *symbol)
{
	for (const struct mark *mark = symbols; mark->prefix; mark++)
		if (starts_with(symbol, mark->prefix))
			return mark->fact;
	return 0;
}

static bool are_of_one_family(const struct profile_process *a, const struct profile_process *b)
{
	return a == b ||
	       (b && a->founder_pid && a->founder_pid == b->founder_pid &&
		a->boot_id == b->boot_id && a->founder_start_ticks == b->founder_start_ticks);
}

static bool has_go_heap(const struct process_heat *process)
{
	vec_each(heat, &process->mappings)
		if (heat->mapping.start - GO_HEAP_START < GO_ARENA_BYTES)
			return true;
	return false;
}

/* A short-lived child was never surveyed, so its relatives and its samples must tell. */
static fact_set software_of(const struct profile *profile, const struct process_heat *process)
{
	fact_set program = program_named(profile_text(profile, process->process->comm));
	fact_set linked = has_go_heap(process) ? FACT(GO) : 0;
	enum runtime runtime = process->process->runtime;
	bool is_mimalloc_3 = false;

	table_each(const struct profile_row, row, &profile->rows) {
		const struct profile_process *owner = table_at(&profile->processes, row->process);
		const struct profile_site *site = table_at(&profile->sites, row->site);

		if (!site || !are_of_one_family(process->process, owner))
			continue;
		const struct profile_image *image = table_at(&profile->images, site->image);
		const char *path = image ? profile_text(profile, image->path) : NULL;

		runtime = runtime_after_mapping(MAX(runtime, owner->runtime), path);
		program = program ?: program_named(path);
		is_mimalloc_3 |= path && starts_with(basename(path), "libmimalloc.so.3");
		if (!linked && !starts_with(path, "["))
			linked = allocator_with(profile_text(profile, site->symbol));
	}
	/* Redis as its makers build it has jemalloc inside, whether or not a sample fell there. */
	if (program == FACT(REDIS))
		linked = linked ?: FACT(JE_PREFIX);
	if (runtime <= RUNTIME_GLIBC && linked)
		return program | linked;
	if (runtime == RUNTIME_MIMALLOC && is_mimalloc_3)
		return program | FACT(MIMALLOC_3);
	return program | (runtime < ARRAY_SIZE(runtimes) ? runtimes[runtime] : 0);
}

static fact_set fact_if(bool holds, fact_set fact)
{
	return holds ? fact : 0;
}

fact_set remedy_facts_of_process(const struct profile *profile, const struct process_heat *process)
{
	const struct profile_process *described = process->process;
	const char *mode = profile_text(profile, process->run->thp_enabled);
	const char *shmem = profile_text(profile, process->run->thp_shmem);
	const double *kernel = process->other.kernel;
	fact_set software = software_of(profile, process);

	return software | fact_if(!described->has_ended, FACT(RUNS)) |
	       fact_if(described->threads != 1, FACT(THREADS)) |
	       /* Redis saves by forking, perhaps less often than we watch. */
	       fact_if(described->forks == ANSWER_YES || (software & FACT(REDIS)), FACT(FORKS)) |
	       fact_if(described->thp_disabled == ANSWER_YES, FACT(THP_DISABLED)) |
	       fact_if(kernel[KERNEL_WORK_COMPACTION] > kernel[KERNEL_WORK_ZEROING],
		       FACT(COMPACTS)) |
	       fact_if(same_text(mode, "always"), FACT(MODE_ALWAYS)) |
	       fact_if(same_text(mode, "never"), FACT(MODE_NEVER)) |
	       /* A recording of perf's has neither. */
	       fact_if(!mode && process->run->boot_id, FACT(NO_THP)) |
	       fact_if(same_text(shmem, "always") || same_text(shmem, "within_size") ||
			       same_text(shmem, "force"),
		       FACT(SHMEM_HUGE));
}

static fact_set kind_of(const struct profile *profile, const struct profile_mapping *mapping)
{
	const char *name = profile_text(profile, mapping->name);

	if (mapping->flags & MAPPING_HUGETLB)
		return FACT(HUGETLB);
	if (!mapping_is_shared_memory(profile, mapping))
		return mapping->flags & MAPPING_FILE
			       ? FACT(FILE)
			       : FACT(PRIVATE) | fact_if(same_text(name, "[heap]"), FACT(BRK));
	if (starts_with(name, "/dev/shm/"))
		return FACT(DEV_SHM);
	return FACT(SEGMENT) |
	       fact_if(same_text(name, "[shared]") || starts_with(name, "/dev/zero"),
		       FACT(UNNAMED));
}

static fact_set facts_of_mapping(const struct profile *profile,
				 const struct profile_mapping *mapping)
{
	return kind_of(profile, mapping) |
	       fact_if(mapping->flags & MAPPING_MISALIGNED, FACT(MISALIGNED)) |
	       fact_if(mapping->flags & MAPPING_THP_ELIGIBLE, FACT(ELIGIBLE)) |
	       fact_if(mapping->flags & MAPPING_MADV_HUGEPAGE, FACT(ASKED)) |
	       fact_if(mapping->flags & MAPPING_MADV_NOHUGEPAGE, FACT(REFUSED));
}

/* Those that hold for half of the bytes. A switch for [heap] alone must leave hardly any. */
static fact_set facts_of_ranges(const struct profile *profile, const struct advice *advice)
{
	uint64_t bytes[FACT_REFUSED + 1] = { 0 };
	fact_set facts = 0;

	vec_each(range, &advice->ranges) {
		fact_set own = facts_of_mapping(profile, &range->mapping->mapping);

		for (size_t fact = 0; fact < ARRAY_SIZE(bytes); fact++)
			bytes[fact] += own >> fact & 1 ? range->end - range->start : 0;
	}
	for (size_t fact = 0; fact < ARRAY_SIZE(bytes); fact++)
		facts |= fact_if(2 * bytes[fact] >= advice->bytes, 1ULL << fact);
	if (bytes[FACT_BRK] < advice->bytes / 10 * 9)
		facts &= ~FACT(BRK);
	return facts | fact_if(bytes[FACT_REFUSED], FACT(REFUSED));
}

/* Why eligible memory may be on base pages. A write after a fork splits a page too. */
static fact_set facts_of_counts(const struct profile *profile, const struct advice *advice)
{
	const struct process_heat *process = advice->process;
	uint64_t regions = advice->bytes / process->run->pmd_page_bytes;
	uint64_t minutes = MAX(process->service->duration_ns / (60 * NS_PER_SECOND), 1);
	uint64_t least = MAX(LEAST_EVENTS, regions / REGIONS_PER_EVENT) * minutes;
	struct thp_counts counts;

	if (!heat_thp_counts(profile, process, &counts))
		return 0;
	return fact_if(counts.splits >= least && process->process->forks != ANSWER_YES,
		       FACT(SPLITS)) |
	       fact_if(counts.fallbacks >= least, FACT(FALLBACKS));
}

fact_set remedy_facts_of_advice(const struct profile *profile, const struct advice *advice)
{
	fact_set facts = remedy_facts_of_process(profile, advice->process) |
			 facts_of_ranges(profile, advice);

	return facts | fact_if(advice->target == ADVICE_CODE, FACT(CODE)) |
	       fact_if((facts & FACT(RUNS)) && advice_can_collapse(profile, advice),
		       FACT(COLLAPSIBLE)) |
	       (facts & FACT(ELIGIBLE) ? facts_of_counts(profile, advice) : 0);
}
