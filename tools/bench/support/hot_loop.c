/* Updates a table at random, until it is ended. */
#define CELLS (1u << 20)

static volatile unsigned long cells[CELLS];

int main(void)
{
	for (unsigned int state = 1;; state = state * 1664525 + 1013904223)
		cells[(state >> 8) % CELLS]++;
}
