#include "debuginfo/split_file.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "debuginfo/dwarf_image.h"

#define PACKAGE_SUFFIX ".dwp"

static volatile struct offer {
	sig_atomic_t is_made, was_opened, fd;
} offers[SPLIT_KINDS];

int split_file_offer(enum split_kind kind, struct elf_file *file)
{
	if (!file)
		return 0;
	int fd = dwarf_image_plain_fd(file);

	elf_file_close(file);
	offers[kind] = (struct offer){ .is_made = fd >= 0, .fd = fd };
	return fd < 0 ? fd : 0;
}

bool split_file_withdraw(enum split_kind kind)
{
	struct offer offer = offers[kind];

	offers[kind] = (struct offer){ 0 };
	if (offer.is_made)
		close(offer.fd);
	return offer.was_opened;
}

int split_file_open(const char *path)
{
	bool is_package = strcmp(strrchr(path, '.') ?: "", PACKAGE_SUFFIX) == 0;
	volatile struct offer *offer = &offers[is_package ? SPLIT_PACKAGE : SPLIT_UNIT];

	if (!offer->is_made)
		return -ENOENT;
	int fd = dup(offer->fd);

	offer->was_opened = true;
	return fd < 0 ? -errno : fd;
}
