/* Reads the first sector of a block device again and again, past the page cache. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static _Alignas(4096) char sector[512];
	int fd = argc == 2 ? open(argv[1], O_RDONLY | O_DIRECT) : -1;

	while (pread(fd, sector, sizeof(sector), 0) == sizeof(sector))
		continue;
	perror("direct_reads");
	return 1;
}
