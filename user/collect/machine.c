#include "collect/machine.h"

#include <string.h>
#include <sys/utsname.h>

#include "arch/host.h"
#include "process/procfs.h"
#include "util/cpus.h"
#include "util/file.h"
#include "util/scope.h"

/* The value of the first line of /proc/cpuinfo with this name, or "". */
static void read_cpu_fact(const char *name, char *value, size_t bytes)
{
	scoped_file *file = fopen("/proc/cpuinfo", "re");
	scoped_free char *line = NULL;
	size_t room = 0, length = strlen(name);

	*value = '\0';
	while (file && getline(&line, &room, file) > 0) {
		if (strncmp(line, name, length) != 0 || line[length] != '\t' || !strstr(line, ": "))
			continue;
		line[strcspn(line, "\n")] = '\0';
		snprintf(value, bytes, "%s", strstr(line, ": ") + 2);
		return;
	}
}

bool machine_is_hashed(void)
{
	char mmu[16] = "";

	if (host_ops.huge_page_shift)
		read_cpu_fact("MMU", mmu, sizeof(mmu));
	return !strcmp(mmu, "Hash");
}

uint64_t machine_pmd_bytes(void)
{
	uint64_t page_bytes = getpagesize();

	if (host_ops.huge_page_shift)
		return 1ULL << host_ops.huge_page_shift(machine_is_hashed());
	return page_bytes / sizeof(uint64_t) * page_bytes;
}

/* The choice in "always [madvise] never". */
static name_id thp_mode(struct profile *profile, const char *setting)
{
	char text[256];

	file_read_text(text, sizeof(text), "/sys/kernel/mm/transparent_hugepage/%s", setting);
	char *chosen = strchr(text, '[');

	if (!chosen)
		return 0;
	chosen[strcspn(chosen, "]")] = '\0';
	return profile_name(profile, chosen + 1);
}

static name_id cpu_model(struct profile *profile)
{
	char text[256];

	read_cpu_fact("model name", text, sizeof(text));
	if (!*text)
		read_cpu_fact("cpu", text, sizeof(text)); /* POWER */
	if (*text)
		return profile_name(profile, text);
	/* arm64 has only a number. */
	return file_read_text(text, sizeof(text),
			      "/sys/devices/system/cpu/cpu0/regs/identification/midr_el1") > 0
		       ? profile_name(profile, text)
		       : 0;
}

void machine_describe(struct profile *profile, struct profile_run *run, const char *host)
{
	struct utsname system;
	struct cpu_set nodes;
	char boot_id[BOOT_ID_BYTES];
	int64_t line_bytes = host_ops.arch->usual_line_bytes;

	uname(&system);
	run->host = profile_name(profile, host ? host : system.nodename);
	run->kernel = profile_name(profile, system.release);
	if (!proc_read_boot_id(boot_id))
		run->boot_id = profile_name(profile, boot_id);
	run->cpu_model = cpu_model(profile);
	run->thp_enabled = thp_mode(profile, "enabled");
	run->thp_defrag = thp_mode(profile, "defrag");
	run->thp_shmem = thp_mode(profile, "shmem_enabled");
	run->whole_command = ANSWER_NO; /* until `record` knows better */
	run->arch = host_ops.arch->id;
	run->tlb_entries = host_ops.tlb_entries ? host_ops.tlb_entries() : 0;
	run->nodes =
		cpu_set_read(&nodes, "/sys/devices/system/node/online") ? 1 : cpu_set_count(&nodes);
	run->base_page_bytes = getpagesize();
	run->pmd_page_bytes = machine_pmd_bytes();
	file_read_number(&line_bytes,
			 "/sys/devices/system/cpu/cpu0/cache/index0/coherency_line_size");
	run->cache_line_bytes = line_bytes;
}

void machine_count_huge_pages(struct profile_run *run, struct vmstat *last)
{
	struct hugetlb_pool pool = hugetlb_pool_read();
	struct vmstat now = vmstat_read();

	run->thp = (struct thp_counts){ now.thp_faults - last->thp_faults,
					now.thp_fallbacks - last->thp_fallbacks,
					now.thp_splits - last->thp_splits,
					now.compaction_stalls - last->compaction_stalls };
	run->counts_thp = now.has_thp;
	run->hugetlb_page_bytes = pool.page_bytes;
	run->hugetlb_pages = pool.pages;
	run->spare_hugetlb_pages = pool.spare_pages;
	*last = now;
}
