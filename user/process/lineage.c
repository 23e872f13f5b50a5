#include "process/lineage.h"

#include <sys/stat.h>

#include "process/procfs.h"
#include "util/bisect.h"
#include "util/scope.h"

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

static bool runs_program(uint32_t pid, struct stat *program)
{
	scoped_free char *path = str_format("/proc/%u/exe", pid);
	struct stat own;

	if (stat(path, &own))
		return false;
	if (!program->st_ino)
		*program = own;
	return own.st_ino == program->st_ino && own.st_dev == program->st_dev;
}

/* With a `program`, only through those that run it. */
static void add_descendants(const lineage *all, uint32_t pid, struct stat *program, pid_list *pids)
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

uint64_t lineage_page_table_bytes(const lineage *all, uint32_t founder_pid)
{
	struct stat program = { 0 };
	struct proc_status status;
	pid_list family = { 0 };
	uint64_t bytes = 0;

	if (!runs_program(founder_pid, &program))
		return 0;
	vec_push(&family, founder_pid);
	add_descendants(all, founder_pid, &program, &family);
	vec_each(pid, &family)
		bytes += proc_read_status(*pid, &status) ? 0 : status.page_table_bytes;
	vec_free(&family);
	return bytes;
}
