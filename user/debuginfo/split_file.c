#include "debuginfo/split_file.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "debuginfo/dwarf_image.h"

static volatile sig_atomic_t offered = -ENOENT;

int split_file_take(void)
{
	int fd = offered;

	offered = -ENOENT;
	return fd;
}

void split_file_offer(struct elf_file *file)
{
	int unused = split_file_take();

	if (unused >= 0)
		close(unused);
	if (file)
		offered = dwarf_image_plain_fd(file);
	elf_file_close(file);
}
