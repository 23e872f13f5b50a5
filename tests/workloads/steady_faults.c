/* Takes exactly COUNT page faults in touch(), spread over about a second. */
#include "workload.h"

LOOP char touch(const volatile char *byte)
{
	return *byte;
}

int main(int argc, char **argv)
{
	size_t count = argc > 1 ? strtoul(argv[1], NULL, 10) : 1, page = getpagesize();
	char *memory = map_advised(count * page, MADV_NOHUGEPAGE);

	for (size_t i = 0; i < count; i++) {
		touch(memory + i * page);
		if (i % (count / 1000 + 1) == 0)
			usleep(500);
	}
	return 0;
}
