#include "process/lineage.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "process/procfs.h"
#include "util/bisect.h"
#include "util/scope.h"

enum {
	MOST_GENERATIONS = 64,
};

static int compare_parents(const void *left, const void *right)
{
	const struct lineage_entry *a = left, *b = right;

	return compare_numbers(a->parent_pid, b->parent_pid);
}

lineage lineage_read(void)
{
	scoped_dir *processes = opendir("/proc");
	struct proc_stat stat;
	lineage all = { 0 };

	for (struct dirent *entry; processes && (entry = readdir(processes));) {
		uint32_t pid = strtoul(entry->d_name, NULL, 10);

		if (pid && pid != (uint32_t)getpid() && !proc_read_stat(pid, &stat))
			vec_push(&all, { stat.parent_pid, pid });
	}
	vec_sort(&all, compare_parents);
	return all;
}

/* The first that is asked about sets `program`. Its file system, which may hang, is not asked. */
static bool runs_program(uint32_t pid, struct statx *program)
{
	scoped_free char *path = str_format("/proc/%u/exe", pid);
	struct statx own;

	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, &own))
		return false;
	if (!program->stx_ino)
		*program = own;
	return own.stx_ino == program->stx_ino && own.stx_dev_major == program->stx_dev_major &&
	       own.stx_dev_minor == program->stx_dev_minor;
}

/* With a `program`, only through those that run it. */
static void add_descendants(const lineage *all, uint32_t pid, struct statx *program, pid_list *pids)
{
	/* Pids that were reused while /proc was read could form a circle. */
	size_t next = pids->count, most = pids->count + all->count;

	for (;; pid = pids->items[next++]) {
		for (size_t i = bisect(at, all->count, all->items[at].parent_pid < pid);
		     i < all->count && all->items[i].parent_pid == pid; i++)
			if (!program || runs_program(all->items[i].pid, program))
				vec_push(pids, all->items[i].pid);
		if (next == pids->count || pids->count > most)
			return;
	}
}

void lineage_add_descendants(const lineage *all, uint32_t pid, pid_list *pids)
{
	add_descendants(all, pid, NULL, pids);
}

uint32_t lineage_founder(uint32_t pid)
{
	struct statx program = { 0 };
	struct proc_stat stat;

	if (!runs_program(pid, &program))
		return pid;
	for (int i = 0; i < MOST_GENERATIONS && !proc_read_stat(pid, &stat) &&
			runs_program(stat.parent_pid, &program);
	     i++)
		pid = stat.parent_pid;
	return pid;
}

pid_list lineage_family(const lineage *all, uint32_t founder_pid)
{
	struct statx program = { 0 };
	pid_list family = { 0 };

	if (runs_program(founder_pid, &program)) {
		vec_push(&family, founder_pid);
		add_descendants(all, founder_pid, &program, &family);
	}
	return family;
}

uint64_t lineage_page_table_bytes(const lineage *all, uint32_t founder_pid)
{
	pid_list family = lineage_family(all, founder_pid);
	struct proc_status status;
	uint64_t bytes = 0;

	vec_each(pid, &family)
		bytes += proc_read_status(*pid, &status) ? 0 : status.page_table_bytes;
	vec_free(&family);
	return bytes;
}
