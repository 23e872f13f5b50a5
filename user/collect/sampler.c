#include "collect/sampler.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collect/kernel_btf.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/trouble.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* libbpf's words are guesses at the cause ("memlock"), so they show only with --verbose. */
__attribute__((format(printf, 2, 0))) static int print_libbpf(enum libbpf_print_level level,
							      const char *format, va_list arguments)
{
	return level == LIBBPF_WARN && log_verbosity == LOG_LEVEL_DEBUG
		       ? vfprintf(stderr, format, arguments)
		       : 0;
}

struct bpf_program *sampler_program(const struct sampler *sampler, enum source source)
{
	switch (source) {
	case SOURCE_TIMER:
		return sampler->bpf->rodata->options.with_stacks
			       ? sampler->bpf->progs.on_timer_with_stacks
			       : sampler->bpf->progs.on_timer;
	case SOURCE_FAULTS:
		return sampler->bpf->progs.on_fault;
	case SOURCE_SPE:
		return sampler->bpf->progs.on_turn;
	case SOURCE_PEBS:
	case SOURCE_IBS:
	case SOURCE_MARKED:
		return sampler->bpf->progs.on_access;
	default:
		return NULL;
	}
}

static void choose_programs(struct sampler *sampler, const struct sampling_plan *plan,
			    bool follows_forks)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, sampler->bpf->obj)
		if (bpf_program__type(program) == BPF_PROG_TYPE_PERF_EVENT)
			bpf_program__set_autoload(
				program,
				program == sampler_program(sampler, plan->main.source) ||
					program == sampler_program(sampler, plan->beside.source));
	bpf_program__set_autoload(sampler->bpf->progs.follow_fork, follows_forks);
	bool finds_symbols = libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_SYSCALL, NULL) > 0 &&
			     libbpf_probe_bpf_helper(BPF_PROG_TYPE_SYSCALL,
						     BPF_FUNC_kallsyms_lookup_name, NULL) > 0;

	bpf_program__set_autoload(sampler->bpf->progs.print_symbol, finds_symbols);
	bpf_program__set_autoload(sampler->bpf->progs.find_symbol, finds_symbols);
}

static void size_maps(struct sampler *sampler, const struct load_options *options,
		      const struct sampler_sizes *sizes)
{
	for (int generation = 0; generation < 2; generation++) {
		bpf_map__set_max_entries(SAMPLER_MAP(sampler, counts, generation),
					 sizes->count_entries);
		bpf_map__set_max_entries(SAMPLER_MAP(sampler, regions, generation),
					 sizes->region_entries);
		bpf_map__set_max_entries(SAMPLER_MAP(sampler, stacks, generation),
					 sizes->stack_entries);
		bpf_map__set_max_entries(SAMPLER_MAP(sampler, lines, generation),
					 options->line_capacity ?: 1);
	}
	bpf_map__set_max_entries(sampler->bpf->maps.ring, sizes->ring_bytes);
	bpf_map__set_max_entries(sampler->bpf->maps.line_sets, options->line_set_mask + 1);
	bpf_map__set_max_entries(sampler->bpf->maps.trails, options->trail_mask + 1);
	bpf_map__set_max_entries(sampler->bpf->maps.traced_processes, sizes->traced_entries ?: 1);
	bpf_map__set_max_entries(sampler->bpf->maps.recipes, options->recipe_set_mask + 1);
	bpf_map__set_max_entries(sampler->bpf->maps.object_rules, OBJECT_RULES);
	bpf_map__set_autocreate(sampler->bpf->maps.code_slots, options->with_stacks);
	bpf_map__set_autocreate(sampler->bpf->maps.unwind_rules, options->with_stacks);
	if (options->has_target_pids)
		bpf_map__set_max_entries(sampler->bpf->maps.target_pids, PID_LIMIT / 64);
}

static size_t map_bytes(const struct bpf_map *map)
{
	return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

static void *share_map(const struct bpf_map *map)
{
	void *memory =
		mmap(NULL, map_bytes(map), PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static int explain_load_failure(int error)
{
	if (access(KERNEL_BTF, R_OK))
		return fail(
			error,
			"this kernel has no type information at " KERNEL_BTF
			". Use one built with CONFIG_DEBUG_INFO_BTF, as distributions' are; in a container, mount /sys.");
	if (error == -E2BIG)
		return fail(
			error,
			"a BPF map or program is too large for this kernel. Lower --map-entries if you gave it; --verbose shows the kernel's reason.");
	if (error == -ENOMEM)
		return fail(
			error,
			"there is no memory for the BPF maps. Lower --map-entries, or raise this cgroup's memory limit.");
	if (error == -EPERM && !libbpf_probe_bpf_map_type(BPF_MAP_TYPE_ARRAY, NULL))
		return fail(
			error,
			"bpf() is refused in spite of our capabilities. Allow it in the seccomp or security profile; on Linux 5.10, also raise `ulimit -l` or add CAP_SYS_RESOURCE.");
	if (error == -EPERM)
		return fail(
			error,
			"the kernel refuses our BPF maps or programs. On Linux 5.10 raise `ulimit -l` or add CAP_SYS_RESOURCE; otherwise see the security profile. --verbose shows more.");
	return fail(
		error,
		"cannot load the BPF programs: %s. They need Linux 5.10 or later; --verbose shows the kernel's reason.",
		strerror(-error));
}

int sampler_load(struct sampler *sampler, const struct sampling_plan *plan,
		 const struct load_options *options, const struct sampler_sizes *sizes)
{
	scoped_fd btf_fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
	scoped_free char *btf_path = str_format("/proc/self/fd/%d", btf_fd);
	/* Given no path, libbpf also lists the modules' BTF, which needs CAP_SYS_ADMIN. */
	LIBBPF_OPTS(bpf_object_open_opts, opening, .btf_custom_path = btf_fd < 0 ? NULL : btf_path);

	libbpf_set_print(print_libbpf);
	*sampler = (struct sampler){ .bpf = sampler_bpf__open_opts(&opening),
				     .kernel_reading = PTHREAD_MUTEX_INITIALIZER };
	if (!sampler->bpf)
		return explain_load_failure(-errno);
	kernel_btf_narrow(btf_fd, bpf_object__btf(sampler->bpf->obj));
	memcpy((void *)&sampler->bpf->rodata->options, options, sizeof(*options));
	choose_programs(sampler, plan, options->has_target_pids);
	bpf_program__set_autoload(sampler->bpf->progs.feed_access, sizes->takes_fed_accesses);
	size_maps(sampler, options, sizes);
	int error = sampler_bpf__load(sampler->bpf);

	if (error)
		return explain_load_failure(error);
	sampler->recipes = share_map(sampler->bpf->maps.recipes);
	sampler->processes = share_map(sampler->bpf->maps.processes);
	sampler->target_pids = share_map(sampler->bpf->maps.target_pids);
	if (!sampler->recipes || !sampler->processes || !sampler->target_pids)
		return explain_load_failure(-errno);
	if (options->with_stacks &&
	    (!(sampler->code_slots = share_map(sampler->bpf->maps.code_slots)) ||
	     !(sampler->unwind_rules = share_map(sampler->bpf->maps.unwind_rules))))
		return explain_load_failure(-errno);
	return sampler_set_up_walk(sampler);
}

static void unshare_map(void *memory, const struct bpf_map *map)
{
	if (memory)
		munmap(memory, map_bytes(map));
}

void sampler_unload(struct sampler *sampler)
{
	if (!sampler->bpf)
		return;
	unshare_map(sampler->recipes, sampler->bpf->maps.recipes);
	unshare_map(sampler->processes, sampler->bpf->maps.processes);
	unshare_map(sampler->target_pids, sampler->bpf->maps.target_pids);
	unshare_map(sampler->code_slots, sampler->bpf->maps.code_slots);
	unshare_map(sampler->unwind_rules, sampler->bpf->maps.unwind_rules);
	sampler_bpf__destroy(sampler->bpf);
	sampler->bpf = NULL;
}

int sampler_flip(struct sampler *sampler)
{
	int old = (int)sampler->bpf->bss->live_generation;
	int token = bpf_map__fd(sampler->bpf->maps.grace_token), slot = 0;

	__atomic_store_n(&sampler->bpf->bss->live_generation, !old, __ATOMIC_SEQ_CST);
	/* An update of a map of maps returns only when all running programs have ended. */
	return bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.grace), &slot, &token, BPF_ANY)
		       ?: old;
}

void sampler_set_object_rule(void *context, const struct object_rule_key *key,
			     const struct object_rule *rule)
{
	struct sampler *sampler = context;
	int fd = bpf_map__fd(sampler->bpf->maps.object_rules);

	if (!rule)
		bpf_map_delete_elem(fd, key);
	else if (!bpf_map_update_elem(fd, key, rule, BPF_ANY))
		sampler->bpf->bss->has_object_rules = true;
	else
		trouble_warn(
			"object rules",
			"over %d processes have classes, so some get none. Choose fewer with --pid, --comm or --cgroup.",
			OBJECT_RULES);
}
