/*
 * Spends its time on `struct account.balance`, on base pages, until it is killed. Each argument
 * gets a process of its own, under that name.
 */
#include <sys/prctl.h>

#include "workload.h"

enum {
	ACCOUNT_COUNT = 1 << 20
};

struct account {
	uint64_t id;
	uint64_t balance;
	char owner[48];
};

LOOP uint64_t audit(const struct account *accounts, uint64_t seed)
{
	for (int i = 0; i < 100000; i++) {
		const struct account *account = &accounts[(seed >> 40) % ACCOUNT_COUNT];

		seed = seed * 6364136223846793005ULL + account->balance;
	}
	return seed;
}

int main(int argc, char **argv)
{
	struct account *accounts = map_advised(ACCOUNT_COUNT * sizeof(*accounts), MADV_NOHUGEPAGE);
	int serial = 1;

	for (uint64_t id = 0; id < ACCOUNT_COUNT; id++)
		accounts[id] = (struct account){ .id = id, .balance = 2 * id + 1 };
	while (serial + 1 < argc && fork_follower() == 0)
		serial++;
	if (serial < argc)
		prctl(PR_SET_NAME, argv[serial]);
	if (serial + 1 >= argc)
		say_ready();
	for (volatile uint64_t seed = 1;;)
		seed = audit(accounts, seed + 1);
}
