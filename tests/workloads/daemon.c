/*
 * A launcher, which waits to be killed, and below it a master and three workers that outlive it.
 * Each of the four is busy in 32 MiB of its own. The master prints its pid, and ends with its
 * reader.
 */
#include <poll.h>

#include "workload.h"

enum {
	OWN_BYTES = 32 * MIB,
	WORKERS = 3,
};

int main(void)
{
	if (fork())
		return pause();
	printf("%d\n", getpid());
	fflush(stdout);
	for (int i = 0; i < WORKERS && fork_follower(); i++)
		;
	volatile char *own = malloc(OWN_BYTES);

	while (!poll(&(struct pollfd){ STDOUT_FILENO, 0, 0 }, 1, 1))
		for (size_t i = 0; i < OWN_BYTES; i += 1024)
			own[i] = 1;
	return 0;
}
