/*
 * Loops over structs that are larger than a cache line, of which each needs a known set of fields.
 * Only the first load from a line waits, so most of those fields get next to no samples.
 */
#include <string.h>

#include "workload.h"

#define BYTES (64 * MIB)
#define TURNS 100000

/* A chain of tests, of which the last has no later access to show that it runs. */
struct trade {
	long id, broker;
	char note[48];
	long price, lots;
	char venue[48];
	long state, flags;
	char remarks[48];
	long faults; /* in the loop, on a branch that is never taken */
	char spare[56];
};

/* Its hot fields are neighbours already. */
struct quote {
	long bid, ask;
	char history[112];
};

/* `since` can move, but not its members. */
struct session {
	long user;
	char name[120];
	struct timespec since;
	char spare[112];
};

struct point {
	long x, y;
};

struct sprite {
	long id;
	struct point at;
};

struct path {
	long length;
	struct point corners[3];
};

static uint64_t state = 1;
static volatile long sink;

#define PICK(array) (&(array)[next_random(&state) % (BYTES / sizeof(*(array)))])

LOOP long settle(struct trade *trades)
{
	unsigned long sum = 0;

	for (int turn = 0; turn < TURNS; turn++) {
		struct trade *trade = PICK(trades);

		if (trade->id == 0)
			trade->faults++;
		if (trade->broker && trade->price * trade->lots != 7 && trade->state &&
		    trade->flags)
			sum += turn;
	}
	return sum;
}

LOOP long spread(const struct quote *quotes)
{
	unsigned long sum = 0;

	for (int turn = 0; turn < TURNS; turn++) {
		const struct quote *quote = PICK(quotes);

		sum += quote->ask - quote->bid;
	}
	return sum;
}

LOOP long age(const struct session *sessions)
{
	unsigned long sum = 0;

	for (int turn = 0; turn < TURNS; turn++) {
		const struct session *session = PICK(sessions);

		sum += session->user ^ session->since.tv_nsec;
	}
	return sum;
}

LOOP long add_points(const struct sprite *sprites, const struct path *paths,
		     const struct point *points)
{
	unsigned long sum = 0;

	for (int turn = 0; turn < TURNS; turn++) {
		state += sum += PICK(sprites)->at.y;
		state += sum += PICK(paths)->corners[1].y;
		state += sum += PICK(points)->x;
	}
	return sum;
}

#define RUN(call)                                                                                  \
	for (double end = cpu_seconds() + 0.25; cpu_seconds() < end;)                              \
	sink += (call)

int main(void)
{
	void *memory = memset(map_advised(BYTES, MADV_HUGEPAGE), 1, BYTES);

	RUN(settle(memory));
	RUN(spread(memory));
	RUN(age(memory));
	RUN(add_points(memory, memory, memory));
	return 0;
}
