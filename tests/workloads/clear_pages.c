/* First touches PAGES pages in memset, called from clear_first(), and twice as many from the other.
 */
#include <string.h>

#include "workload.h"

#define CLEARING(name, byte)                                                                       \
	LOOP int name(size_t bytes)                                                                \
	{                                                                                          \
		volatile char *memory = map_advised(bytes, MADV_NOHUGEPAGE);                       \
                                                                                                   \
		memset((char *)memory, byte, bytes);                                               \
		return *memory != (byte);                                                          \
	}

CLEARING(clear_first, 1)
CLEARING(clear_second, 2)

int main(int argc, char **argv)
{
	size_t bytes = argc == 2 ? strtoul(argv[1], NULL, 10) * getpagesize() : 0;

	return !bytes || clear_first(bytes) || clear_second(2 * bytes);
}
