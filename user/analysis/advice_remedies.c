/* How to carry out a piece of advice in this process, on this machine, and what can go wrong. */
#include <string.h>
#include <sys/param.h>

#include "analysis/advice_parts.h"
#include "util/units.h"

#define THP_SYSFS "/sys/kernel/mm/transparent_hugepage"
#define say(list, ...) vec_push(list, str_format(__VA_ARGS__))

/* What the ranges of one piece of advice lie in. */
struct setting {
	const struct profile_process *process;
	const char *mode, *shmem_mode;
	enum runtime runtime;
	bool anonymous, shared_memory, file, hugetlb;
	uint32_t flags; /* enum mapping_flag, of any of them */
	bool aligned;	/* any of them lies where the kernel could map a huge page */
	bool forks;
	/* What huge pages for all its anonymous memory would add, if that is over the limit. */
	uint64_t bloat_bytes;
};

/* An allocator or a runtime that is linked statically shows only in the sampled functions. */
static enum runtime runtime_in_symbols(const struct profile *profile, uint32_t process)
{
	static const struct {
		const char *prefix;
		enum runtime runtime;
	} marks[] = {
		{ "je_", RUNTIME_JEMALLOC },	    { "_rjem_", RUNTIME_JEMALLOC },
		{ "tcmalloc::", RUNTIME_TCMALLOC }, { "_mi_", RUNTIME_MIMALLOC },
		{ "runtime.", RUNTIME_GO },
	};

	table_each(const struct profile_row, row, &profile->rows) {
		const struct profile_site *site =
			row->process == process ? table_at(&profile->sites, row->site) : NULL;

		for (size_t i = 0; site && i < ARRAY_SIZE(marks); i++)
			if (starts_with(profile_text(profile, site->symbol), marks[i].prefix))
				return marks[i].runtime;
	}
	return RUNTIME_UNKNOWN;
}

/* These save by forking, perhaps less often than we watch. */
static bool is_known_to_fork(const char *comm)
{
	return starts_with(comm, "redis-server") || starts_with(comm, "valkey-server") ||
	       starts_with(comm, "keydb-server");
}

static bool is_over_growth_limit(const struct process_heat *process, uint64_t added_bytes)
{
	uint64_t bytes = process->process->resident_bytes;

	vec_each(heat, &process->mappings)
		bytes -= MIN(heat->mapping.lazy_free_bytes, bytes);
	return added_bytes > bytes / GROWTH_DIVISOR;
}

static uint64_t bloat_of(const struct process_heat *process)
{
	uint64_t bytes = 0, region_bytes = process->run->pmd_page_bytes;

	vec_each(heat, &process->mappings) {
		const struct profile_mapping *mapping = &heat->mapping;

		if (mapping->flags & (MAPPING_FILE | MAPPING_SHARED | MAPPING_MADV_NOHUGEPAGE) ||
		    !mapping->resident_bytes)
			continue;
		page_run_list runs = page_runs_of(heat, align_up(mapping->start, region_bytes),
						  align_down(mapping->end, region_bytes));

		vec_each(run, &runs)
			if (run->state == PAGES_SPARSE || run->state == PAGES_BASE)
				bytes += run->added_bytes;
		vec_free(&runs);
	}
	return is_over_growth_limit(process, bytes) ? bytes : 0;
}

static struct setting setting_of(const struct profile *profile, const struct advice *advice)
{
	const struct profile_process *process = advice->process->process;
	struct setting setting = {
		.process = process,
		.mode = profile_text(profile, advice->process->run->thp_enabled),
		.shmem_mode = profile_text(profile, advice->process->run->thp_shmem),
		.runtime = process->runtime,
		.forks = process->forks == ANSWER_YES ||
			 is_known_to_fork(profile_text(profile, process->comm)),
		.bloat_bytes = bloat_of(advice->process),
	};

	if (setting.runtime == RUNTIME_UNKNOWN || setting.runtime == RUNTIME_GLIBC)
		setting.runtime =
			runtime_in_symbols(profile, table_id(&profile->processes, process))
				?: setting.runtime;
	vec_each(range, &advice->ranges) {
		const struct profile_mapping *mapping = &range->mapping->mapping;

		setting.flags |= mapping->flags;
		setting.aligned |= !(mapping->flags & MAPPING_MISALIGNED);
		if (mapping->flags & MAPPING_HUGETLB)
			setting.hugetlb = true;
		else if (mapping_is_shared_memory(profile, mapping))
			setting.shared_memory = true;
		else if (mapping->flags & MAPPING_FILE)
			setting.file = true;
		else
			setting.anonymous = true;
	}
	return setting;
}

static const struct {
	const char *promote, *demote;
} switches[] = {
	[RUNTIME_GLIBC] = { "If malloc gave this memory, start it with GLIBC_TUNABLES=glibc.malloc.hugetlb=1 (glibc 2.35 or later)",
			    "If it is started with GLIBC_TUNABLES=glibc.malloc.hugetlb, leave that out" },
	[RUNTIME_JEMALLOC] = { "Start it with MALLOC_CONF=thp:always,metadata_thp:auto (JE_MALLOC_CONF where jemalloc is built with that prefix, as in Redis)",
			       "Start it with MALLOC_CONF=thp:never" },
	[RUNTIME_TCMALLOC] = { "With gperftools' tcmalloc, start it with TCMALLOC_MEMFS_MALLOC_PATH set to a path on a hugetlbfs mount",
			       "If it is started with TCMALLOC_MEMFS_MALLOC_PATH, leave that out" },
	[RUNTIME_MIMALLOC] = { "Start it with MIMALLOC_ALLOW_LARGE_OS_PAGES=1",
			       "Start it with MIMALLOC_ALLOW_LARGE_OS_PAGES=0" },
	[RUNTIME_JVM] = { "Start the JVM with -XX:+UseTransparentHugePages, or with -XX:+UseLargePages and a hugetlb pool",
			  "Start the JVM with -XX:-UseTransparentHugePages, or with a smaller -Xms" },
	[RUNTIME_GO] = { "Go's heap gets huge pages only in THP mode always, and without GODEBUG=disablethp=1",
			 "Start it with GODEBUG=disablethp=1 (Go 1.21.6 or later)" },
};

/* The runtime maps the heap, and the program has no say in it. */
static bool is_managed(const struct setting *setting)
{
	return setting->runtime == RUNTIME_JVM || setting->runtime == RUNTIME_GO;
}

/* For a way that reaches all of the process's memory, and not the advised ranges alone. */
static void say_with_cost(struct advice *advice, const struct setting *setting, const char *way)
{
	if (advice->action == ADVICE_PROMOTE && setting->bloat_bytes)
		say(&advice->how, "%s. That also fills its sparse memory, and may add %s", way,
		    format_size(setting->bloat_bytes).text);
	else
		say(&advice->how, "%s", way);
}

static void add_runtime_switch(struct advice *advice, const struct setting *setting)
{
	const char *text = NULL;

	if (setting->runtime < ARRAY_SIZE(switches) &&
	    (advice->target == ADVICE_DATA || setting->runtime == RUNTIME_JVM))
		text = advice->action == ADVICE_PROMOTE ? switches[setting->runtime].promote
							: switches[setting->runtime].demote;
	if (text)
		say_with_cost(advice, setting, text);
}

/* Returns whether the process itself rules out huge pages there. */
static bool add_obstacles(struct advice *advice, const struct setting *setting)
{
	if (setting->process->thp_disabled == ANSWER_YES)
		say(&advice->how,
		    "First stop it, or its parent, from calling prctl(PR_SET_THP_DISABLE): the kernel gives it no transparent huge page");
	if (setting->flags & MAPPING_MADV_NOHUGEPAGE)
		say(&advice->how,
		    "Some of this memory is marked MADV_NOHUGEPAGE, by madvise() or as a thread's stack, and the kernel refuses to collapse that: remove the mark, or move the data");
	if (!setting->aligned)
		say(&advice->how,
		    "First map it at an address that equals its offset modulo %s: the kernel cannot give it huge pages where it lies",
		    format_size(advice->process->run->pmd_page_bytes).text);
	return advice->how.count;
}

static void promote_anonymous(struct advice *advice, const struct setting *setting)
{
	uint64_t page_bytes = advice->process->run->pmd_page_bytes;

	if (same_text(setting->mode, "never"))
		say(&advice->how, "Let programs ask for huge pages: echo madvise > " THP_SYSFS
				  "/enabled (it is never)");
	if (setting->flags & MAPPING_THP_ELIGIBLE)
		say(&advice->how,
		    "It is eligible already, but got base pages: free memory may be fragmented (echo 1 > /proc/sys/vm/compact_memory), or khugepaged slow (" THP_SYSFS
		    "/khugepaged)");
	if (!is_managed(setting))
		say(&advice->how,
		    "In its code: madvise(MADV_HUGEPAGE) on %s, aligned to %s, before the first touch",
		    setting->bloat_bytes ? "these ranges alone" : "this memory",
		    format_size(page_bytes).text);
	add_runtime_switch(advice, setting);
	/* After a fork, a write needs a spare page in the pool; with none the child gets SIGBUS. */
	if (advice->target == ADVICE_DATA && !is_managed(setting) && !setting->forks)
		say(&advice->how,
		    "For pages that are guaranteed: add %llu to vm.nr_hugepages, and map this memory with MAP_HUGETLB",
		    (unsigned long long)(advice->bytes / page_bytes));
	if (!same_text(setting->mode, "always"))
		say_with_cost(
			advice, setting,
			"For every process on the machine, each of which may grow: echo always > " THP_SYSFS
			"/enabled");
}

static void promote_file(struct advice *advice)
{
	uint64_t page_bytes = advice->process->run->pmd_page_bytes;

	if (advice->target == ADVICE_CODE)
		say(&advice->how,
		    "Link it with -Wl,-z,max-page-size=%#llx and madvise(MADV_HUGEPAGE) its text, or copy the text to anonymous huge pages at start",
		    (unsigned long long)page_bytes);
	else
		say(&advice->how,
		    "For the mapped file: map it at an offset and address aligned to %s with madvise(MADV_HUGEPAGE), or keep it on a tmpfs mounted with huge=always",
		    format_size(page_bytes).text);
	say(&advice->warnings,
	    "A file gets huge pages only on a file system with large folios or, for code, with CONFIG_READ_ONLY_THP_FOR_FS");
}

static void warn_of_promotion(struct advice *advice, const struct setting *setting)
{
	if (advice->target == ADVICE_DATA && setting->anonymous && setting->forks)
		say(&advice->warnings,
		    "It %s. While the child lives, a write splits or copies a whole huge page: expect slower writes and more memory then, and lose the gain until the pages are collapsed again",
		    setting->process->forks == ANSWER_YES ? "forked while it was sampled"
							  : "forks to save");
	if (!advice->memory_known)
		say(&advice->warnings,
		    "The recording does not say how much of these ranges is absent or copy-on-write, so huge pages may add up to %s. Only `pgbpf promote` measures that first",
		    format_size(advice->bytes).text);
	else if (is_over_growth_limit(advice->process, advice->memory_bytes))
		say(&advice->warnings,
		    "These ranges have holes%s: filling their huge pages takes %s more. `pgbpf promote` adds at most a tenth to its memory, so it will do only a part",
		    advice->lazy_free_bytes ? " or pages given up with MADV_FREE" : "",
		    format_size(advice->memory_bytes).text);
	if (advice->process->run->nodes > 1)
		say(&advice->warnings,
		    "A huge page lies on one NUMA node: threads on other nodes may lose local memory");
}

static void remedy_promotion(struct advice *advice, const struct setting *setting)
{
	if (!add_obstacles(advice, setting) &&
	    (setting->anonymous || setting->shared_memory || advice->target == ADVICE_CODE))
		say(&advice->how,
		    "Now, with no restart: sudo pgbpf promote SNAPSHOT --pid %u --yes",
		    setting->process->pid);
	if (setting->anonymous)
		promote_anonymous(advice, setting);
	if (setting->shared_memory)
		say(&advice->how,
		    "For shared memory, mapped at an aligned address: MAP_HUGETLB or SHM_HUGETLB (PostgreSQL: huge_pages = on), a tmpfs mounted with huge=within_size, or madvise(MADV_HUGEPAGE) with " THP_SYSFS
		    "/shmem_enabled at advise (it is %s)",
		    setting->shmem_mode ?: "not known");
	if (setting->file)
		promote_file(advice);
	warn_of_promotion(advice, setting);
}

static void remedy_demotion(struct advice *advice, const struct setting *setting)
{
	if (setting->hugetlb)
		say(&advice->how,
		    "Map the cold part without hugetlb, and lower vm.nr_hugepages: reserved pages are never reclaimed");
	if ((setting->anonymous && !is_managed(setting)) || setting->shared_memory || setting->file)
		say(&advice->how,
		    "In its code: %s, and madvise(MADV_DONTNEED) what it no longer needs",
		    setting->flags & MAPPING_MADV_HUGEPAGE
			    ? "narrow its madvise(MADV_HUGEPAGE) to the hot part"
			    : "madvise(MADV_NOHUGEPAGE) on these ranges before the first touch");
	if (setting->anonymous)
		add_runtime_switch(advice, setting);
	if (setting->anonymous && same_text(setting->mode, "always"))
		say(&advice->how, "For every process on the machine: echo madvise > " THP_SYSFS
				  "/enabled, then promote what is hot");
	say(&advice->warnings,
	    "Base pages free only what was never written; the rest of the cold memory comes back by swap or reclaim");
	say(&advice->warnings,
	    "Cold means cold while it was sampled: record through the busiest hours first");
}

char *remedy_before_fork(const struct profile *profile, const struct process_heat *process)
{
	(void)profile, (void)process;
	return NULL;
}

void advise_remedies(const struct profile *profile, struct advice *advice)
{
	struct setting setting = setting_of(profile, advice);

	if (advice->action == ADVICE_PROMOTE)
		remedy_promotion(advice, &setting);
	else
		remedy_demotion(advice, &setting);
}
