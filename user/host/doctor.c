#include "host/doctor.h"

#include <glob.h>
#include <string.h>

#include "collect/machine.h"
#include "collect/privileges.h"
#include "host/self_test.h"
#include "profile/words.h"
#include "source/selection.h"
#include "util/linkage.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/units.h"

enum {
	FEWEST_SKID_SAMPLES = 20,
	MESSAGE_BYTES = 1024,
};

/* Takes `detail`. */
static void add_check(struct checkup *checkup, const char *name, enum check_status status,
		      char *detail, const char *cure)
{
	vec_push(&checkup->checks, { name, status, detail, status == CHECK_OK ? NULL : cure });
}

static void check_either(struct checkup *checkup, const char *name, bool works, const char *if_so,
			 const char *if_not, const char *cure)
{
	add_check(checkup, name, works ? CHECK_OK : CHECK_LIMITED, str_copy(works ? if_so : if_not),
		  cure);
}

static bool check_privileges(struct checkup *checkup)
{
	const char *problem = privileges_problem();

	add_check(checkup, "privileges", problem ? CHECK_FAILED : CHECK_OK,
		  str_copy(problem ? problem : "may load BPF programs and open perf events"), NULL);
	if (problem)
		return false;
	check_either(
		checkup, "other-processes", has_capability(CAP_SYS_PTRACE),
		"may open the binaries of other users and containers",
		"other users' and containers' binaries may be out of reach, and then get no names",
		"Add CAP_SYS_PTRACE.");
	return true;
}

static void check_skid(struct checkup *checkup, const struct timer_trial *trial)
{
	int most = 0;

	if (trial->samples < FEWEST_SKID_SAMPLES) {
		add_check(checkup, "skid", CHECK_LIMITED, str_copy("too few samples to measure it"),
			  "Run this again when the machine is less busy.");
		return;
	}
	for (int skid = 1; skid < SKID_LIMIT; skid++)
		most = trial->samples_by_skid[skid] > trial->samples_by_skid[most] ? skid : most;
	double share = percent_of(trial->samples_by_skid[most], trial->samples);
	bool addressed = 2 * trial->addressed > trial->samples;

	checkup->skid_instructions = most;
	add_check(
		checkup, "skid", addressed ? CHECK_OK : CHECK_LIMITED,
		str_format(
			"%.0f%% of samples land %d instruction%s past a stalled load; %.0f%% got its address and page size",
			share, most, most == 1 ? "" : "s",
			percent_of(trial->addressed, trial->samples)),
		"The timer cannot tell which access waited here, as under emulation. Use a memory PMU, or --source faults.");
}

static void check_timer(struct checkup *checkup)
{
	char problem[MESSAGE_BYTES] = "the timer opens, and gives no samples";
	struct timer_trial trial;

	log_capture_errors(problem, sizeof(problem));
	bool works = !self_test_timer(&trial) && trial.samples;

	log_capture_errors(NULL, 0);
	add_check(checkup, "timer", works ? CHECK_OK : CHECK_FAILED,
		  works ? str_format("took %s samples of a test loop",
				     format_count(trial.samples).text)
			: str_copy(problem),
		  NULL);
	if (works)
		check_skid(checkup, &trial);
}

static void check_faults(struct checkup *checkup)
{
	char problem[MESSAGE_BYTES] = "";
	struct fault_trial trial;

	log_capture_errors(problem, sizeof(problem));
	int error = self_test_faults(&trial);

	log_capture_errors(NULL, 0);
	if (error) {
		add_check(checkup, "faults", CHECK_FAILED, str_copy(problem), NULL);
		return;
	}
	add_check(checkup, "faults", trial.counted >= trial.planted ? CHECK_OK : CHECK_LIMITED,
		  str_format("counted %s of %s first touches", format_count(trial.counted).text,
			     format_count(trial.planted).text),
		  "Another BPF profiler can hide events from ours.");
	check_either(checkup, "page-walk", trial.sized_by_walk, "page tables can be read",
		     "page tables cannot be read, so timer samples get no data page size",
		     "Use a memory PMU, or --source faults.");
	check_either(checkup, "kernel-page-sizes", trial.sized_by_kernel,
		     "the kernel gives BPF its own page sizes",
		     "the kernel gives BPF no page sizes; our walk stands in",
		     "Nothing is needed. Linux 6.3 and later give them.");
}

static void check_memory_pmu(struct checkup *checkup)
{
	scoped(plan_deinit) struct sampling_plan plan = { 0 };
	bool found = !source_choose(&(struct source_request){ .adds_pmu = true }, &plan) &&
		     plan.beside.source;

	add_check(
		checkup, "memory-pmu", found ? CHECK_OK : CHECK_LIMITED,
		found ? str_format("%s delivers samples",
				   word_of(&source_words, plan.beside.source))
		      : str_format("%s, so cache levels, TLB misses and latency are not measured",
				   plan.main.note),
		"Types and page sizes need none. For the rest, use bare metal, or a VM that passes a memory PMU through.");
}

static void check_huge_pages(struct checkup *checkup)
{
	scoped_profile *profile = profile_create();
	struct profile_run run = { 0 };

	machine_describe(profile, &run, NULL);
	const char *mode = profile_text(profile, run.thp_enabled);

	if (!mode)
		add_check(checkup, "huge-pages", CHECK_LIMITED,
			  str_copy("this kernel has no transparent huge pages"),
			  "Only hugetlb is left: see vm.nr_hugepages.");
	else
		add_check(
			checkup, "huge-pages", strcmp(mode, "never") ? CHECK_OK : CHECK_LIMITED,
			str_format("%s base pages; %s transparent huge pages in the mode \"%s\"",
				   format_size(run.base_page_bytes).text,
				   format_size(run.pmd_page_bytes).text, mode),
			"To let programs ask for them: echo madvise > /sys/kernel/mm/transparent_hugepage/enabled");
}

static bool kallsyms_shows_addresses(void)
{
	scoped_file *file = fopen("/proc/kallsyms", "re");
	char line[512];

	/* Per-CPU symbols may come first, and have no real address. */
	while (file && fgets(line, sizeof(line), file))
		if (strstr(line, " T ") || strstr(line, " t "))
			return strtoull(line, NULL, 16);
	return false;
}

static void check_names(struct checkup *checkup)
{
	glob_t found = { 0 };
	bool has_debug_files = !glob("/usr/lib/debug/.build-id/*", GLOB_NOSORT, NULL, &found);

	globfree(&found);
	check_either(checkup, "kernel-symbols", kallsyms_shows_addresses(),
		     "/proc/kallsyms shows addresses",
		     "/proc/kallsyms hides addresses, so kernel code gets no names",
		     "Run as root or add CAP_SYSLOG, with kernel.kptr_restrict below 2.");
	check_either(
		checkup, "debug-files",
		has_debug_files || (getenv("DEBUGINFOD_URLS") && can_load_libraries()),
		has_debug_files ? "/usr/lib/debug holds debug files" : "DEBUGINFOD_URLS is set",
		"none are installed, so only programs built with -g get types",
		can_load_libraries()
			? "Install debug packages such as libc6-dbg, or give --debuginfod or --debug-dir."
			: "Install debug packages such as libc6-dbg, or give --debug-dir.");
}

void checkup_run(struct checkup *checkup)
{
	*checkup = (struct checkup){ .skid_instructions = -1 };
	if (check_privileges(checkup)) {
		check_timer(checkup);
		check_faults(checkup);
		check_memory_pmu(checkup);
	}
	check_huge_pages(checkup);
	check_names(checkup);
}

void checkup_deinit(struct checkup *checkup)
{
	vec_each(check, &checkup->checks)
		free(check->detail);
	vec_free(&checkup->checks);
}
