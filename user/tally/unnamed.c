/* Says why code has no function names, where no earlier warning has. */
#include "tally/tally_internal.h"

#include "util/scope.h"
#include "util/trouble.h"
#include "util/units.h"

enum {
	LEAST_PERCENT = 5,
	LEAST_SAMPLES = 20,
};

enum cause {
	CAUSE_NO_MAPPING,
	CAUSE_NO_PERF_MAP,
	CAUSE_NOT_IN_PERF_MAP,
	CAUSE_KERNEL,
	CAUSE_MISSING_FILE,
	CAUSE_NO_SYMBOLS,
	CAUSE_COUNT,
};

/* Those of a file follow its path. */
static const char *const explanations[CAUSE_COUNT] = {
	[CAUSE_NO_MAPPING] =
		"they fell in no known mapping of code, as when a process ends before its mappings are read",
	[CAUSE_NO_PERF_MAP] =
		"they are in code that was made at run time, which no runtime's tables named, and no perf map was found. Have the runtime write one, as with `node --perf-basic-prof` or `jcmd PID Compiler.perfmap`",
	[CAUSE_NOT_IN_PERF_MAP] =
		"they are in code that was made at run time, and that its perf map does not list",
	[CAUSE_KERNEL] =
		"the kernel's symbols could not be read. That takes CAP_SYSLOG, on the boot that was sampled",
	[CAUSE_MISSING_FILE] = " was not found, or was gone before pgbpf could open it",
	[CAUSE_NO_SYMBOLS] = " has no symbols or unwind table for that code, or is another build",
};

static enum cause cause_for(const struct raw_file *file)
{
	if (!file)
		return CAUSE_NO_MAPPING;
	if (file->file->kind == IMAGE_JIT)
		return file->is_missing ? CAUSE_NO_PERF_MAP : CAUSE_NOT_IN_PERF_MAP;
	if (file->file->kind == IMAGE_KERNEL)
		return CAUSE_KERNEL;
	return file->is_missing ? CAUSE_MISSING_FILE : CAUSE_NO_SYMBOLS;
}

/* Fills `samples`, by the id of their raw file. Returns all that there are. */
static uint64_t count_unnamed(const struct tally *tally, uint64_t *samples)
{
	uint64_t all = 0;

	table_each(const struct profile_row, row, &tally->rows) {
		const struct raw_site *raw = table_at(&tally->sites, row->site);
		const struct profile_site *site = table_at(&tally->profile->sites, raw->named);

		all += row->totals.samples;
		if (!site->symbol && site->type_miss != TYPE_MISS_UNREAD &&
		    site->type_miss != TYPE_MISS_BAD_DEBUG_INFO)
			samples[raw->file] += row->totals.samples;
	}
	return all;
}

void tally_warn_of_unnamed(const struct tally *tally)
{
	scoped_free uint64_t *samples = mem_alloc(tally->files.count + 1, sizeof(*samples));
	uint64_t all = count_unnamed(tally, samples);

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		const char *busiest = "";
		uint64_t sum = 0, most = 0;

		for (uint32_t id = 0; id <= tally->files.count; id++) {
			const struct raw_file *file = table_at(&tally->files, id);

			if (cause_for(file) != cause || (file && file->was_explained))
				continue;
			sum += samples[id];
			if (file && cause >= CAUSE_MISSING_FILE && samples[id] > most) {
				most = samples[id];
				busiest = file->file->path;
			}
		}
		if (sum >= LEAST_SAMPLES && percent_of(sum, all) >= LEAST_PERCENT)
			trouble_warn(explanations[cause],
				     "%s of the samples have no function name: %s%s%s.",
				     format_percent(percent_of(sum, all)).text, busiest,
				     most && most < sum ? ", among others," : "",
				     explanations[cause]);
	}
}
