#include "collect/passers.h"

void passers_begin(struct passers *passers)
{
	passers->round++;
}

static struct passer *passer_of(struct passers *passers, uint32_t pid)
{
	struct passer *passer = &passers->slots[pid % PASSER_SLOTS];

	if (passer->round != passers->round)
		*passer = (struct passer){ .pid = pid, .round = passers->round };
	passer->is_needed |= passer->pid != pid;
	return passer;
}

/* While another process has a right to its slot, BPF leaves no trace there. */
static bool may_be_sampled(const struct passers *passers, uint32_t pid, uint64_t fork_ns)
{
	return passers->sampled[pid % PROCESS_SLOTS].claimed_ns + SLOT_TENURE_NS > fork_ns;
}

void passers_fork(struct passers *passers, uint32_t pid, uint32_t parent_pid, uint64_t time_ns)
{
	struct passer *child = passer_of(passers, pid);

	child->is_needed |= child->fork_ns || may_be_sampled(passers, pid, time_ns);
	child->fork_ns = time_ns;
	passer_of(passers, parent_pid)->is_needed = true;
}

void passers_exec(struct passers *passers, uint32_t pid)
{
	passer_of(passers, pid)->has_execed = true;
}

void passers_exit(struct passers *passers, uint32_t pid, uint64_t time_ns)
{
	struct passer *passer = passer_of(passers, pid);

	passer->is_needed |= passer->exit_ns != 0;
	passer->exit_ns = time_ns;
}
