/*
 * A server whose children read one shared segment at random, as a database's do.
 *
 *	backends MIB CHILDREN [short]
 *
 * short: each child ends after a few reads, and another takes its place.
 * It prints the pids of its first children, once they have mapped all of the segment.
 */
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>

#include "workload.h"

struct buffer {
	uint64_t next, rest[7];
};

static volatile uint64_t sink;

static LOOP void look_up(const struct buffer *buffers, size_t count, int reads)
{
	uint64_t random = getpid() + sink, sum = 0;

	for (int i = 0; i < reads; i++)
		sum += buffers[(next_random(&random) + sum) % count].next;
	sink = sum;
}

static pid_t start_child(const struct buffer *buffers, size_t count, bool is_short, int ready_fd)
{
	pid_t pid = fork_follower();

	if (pid)
		return pid;
	for (size_t i = 0; !is_short && i < count; i += getpagesize() / sizeof(*buffers))
		sink += buffers[i].next;
	close(ready_fd);
	look_up(buffers, count, 500);
	if (is_short)
		_exit(0);
	for (;;)
		look_up(buffers, count, 1 << 20);
}

int main(int argc, char **argv)
{
	size_t bytes = strtoul(argv[1], NULL, 10) * MIB, count = bytes / sizeof(struct buffer);
	struct buffer *buffers =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int ready[2];

	if (!count || buffers == MAP_FAILED || pipe(ready))
		return 1;
	madvise(buffers, bytes, MADV_NOHUGEPAGE);
	memset(buffers, 1, bytes);
	for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
		printf("%d ", start_child(buffers, count, argc > 3, ready[1]));
		fflush(stdout);
	}
	close(ready[1]);
	if (read(ready[0], ready, 1) < 0)
		return 1;
	say_ready();
	while (wait(NULL) > 0)
		start_child(buffers, count, argc > 3, -1);
	return 0;
}
