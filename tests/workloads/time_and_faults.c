/*
 * For a stand-in PMU, whose accesses are page faults. Most time goes to `account.balance`, which
 * has as many faults as `ticket.seat`. read_into() faults in the kernel.
 */
#include <fcntl.h>
#include <string.h>

#include "workload.h"

enum {
	ACCOUNTS = 1 << 18,
	TICKET_PAGES = 512,
};

struct account {
	long id, balance, spare[6];
};

struct ticket {
	long id, seat;
};

LOOP long sum_balances(const volatile struct account *accounts, uint64_t *state)
{
	long sum = 0;

	for (int i = 0; i < ACCOUNTS; i++)
		sum += accounts[next_random(state) % ACCOUNTS].balance;
	return sum;
}

/*
 * The second load faults. A software event marks no IP as exact, so its sample may be put on the
 * first, which is of the same field.
 */
LOOP long read_seats(const volatile struct ticket *present, const volatile struct ticket *absent)
{
	long first = present->seat;

	return first ^ absent->seat;
}

LOOP long read_balances(const volatile struct account *present,
			const volatile struct account *absent)
{
	long first = present->balance;

	return first ^ absent->balance;
}

LOOP long read_into(int fd, char *memory, size_t bytes)
{
	return read(fd, memory, bytes) + 1;
}

int main(int argc, char **argv)
{
	size_t page = getpagesize(), bytes = TICKET_PAGES * page;
	struct account *accounts = map_advised(ACCOUNTS * sizeof(*accounts), MADV_NOHUGEPAGE);
	char *tickets = map_advised(bytes, MADV_NOHUGEPAGE);
	double seconds = argc > 1 ? atof(argv[1]) : 1;
	int zeroes = open("/dev/zero", O_RDONLY);
	uint64_t state = 1;

	memset(accounts, 1, ACCOUNTS * sizeof(*accounts));
	do {
		sum_balances(accounts, &state);
		madvise(tickets, bytes, MADV_DONTNEED);
		for (size_t i = 0; i < TICKET_PAGES / 2; i++)
			read_seats((void *)accounts, (void *)(tickets + i * page));
		read_into(zeroes, tickets + bytes / 2, bytes / 2);
		madvise(tickets, bytes, MADV_DONTNEED);
		for (size_t i = 0; i < TICKET_PAGES / 2; i++)
			read_balances(accounts, (void *)(tickets + i * page));
	} while (cpu_seconds() < seconds);
	return 0;
}
