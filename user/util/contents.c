#include "util/contents.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/alloc.h"

enum {
	MAX_FILE_BYTES = 64 << 20,
};

static struct contents load(int fd, bool may_map)
{
	struct contents contents = { 0 };
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || status.st_size > MAX_FILE_BYTES)
		return contents;
	void *mapped =
		may_map ? mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;

	if (mapped != MAP_FAILED)
		return (struct contents){ mapped, status.st_size, true };
	contents.bytes = mem_alloc(status.st_size + 1, 1);
	for (ssize_t got;
	     (got = read(fd, contents.bytes + contents.size, status.st_size - contents.size)) > 0;)
		contents.size += got;
	return contents;
}

struct contents contents_read(int fd)
{
	return load(fd, false);
}

struct contents contents_map(int fd)
{
	return load(fd, true);
}

void contents_release(struct contents *contents)
{
	if (contents->is_mapped)
		munmap(contents->bytes, contents->size);
	else
		free(contents->bytes);
	*contents = (struct contents){ 0 };
}
