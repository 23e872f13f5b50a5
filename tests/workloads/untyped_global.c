/* Stalls on one member of a global, through a pointer that no debug info describes. */
#include "workload.h"

static struct ledger {
	long opened, total, closed;
} ledger;

static void *volatile hidden = &ledger.total;

static LOOP void add_through_void(void *pointer)
{
	for (int i = 0; i < 1000000; i++)
		__atomic_fetch_add((long *)pointer, 3, __ATOMIC_SEQ_CST);
}

int main(void)
{
	while (cpu_seconds() < 0.3)
		add_through_void(hidden);
	return 0;
}
