#include "debuginfo/blob.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "util/alloc.h"
#include "util/scope.h"

char *blob_source_of(const struct finder *finder, const struct elf_file *file)
{
	struct stat status;

	if (!finder->open_blob || fstat(file->fd, &status))
		return NULL;
	/* debuginfod touches the files in its cache, and a build id has only one. */
	if (file->is_copy)
		return str_format("%s %zx", file->build_id, file->size);
	return str_format("%s %jx %jx %zx %jx.%lx", file->build_id, (uintmax_t)status.st_dev,
			  (uintmax_t)status.st_ino, file->size, (uintmax_t)status.st_ctim.tv_sec,
			  status.st_ctim.tv_nsec);
}

static int map(struct mapped_blob *blob)
{
	scoped_fd fd = blob->finder->open_blob(blob->finder->context, blob->name);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || status.st_size <= FINDER_BLOB_TRAILER_BYTES)
		return fd < 0 ? fd : -EINVAL;
	size_t size = status.st_size - FINDER_BLOB_TRAILER_BYTES;
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED)
		return -ENOMEM;
	blob->bytes = bytes;
	blob->size = size;
	return 0;
}

struct mapped_blob blob_open(const struct finder *finder, const char *subject, const char *source)
{
	struct mapped_blob blob = { .finder = finder };

	if (source) {
		blob.name = str_format("%s of %s", subject, source);
		blob.is_wanted = map(&blob) == -ENOENT;
	}
	return blob;
}

void blob_offer(struct mapped_blob *blob, const void *bytes, size_t size)
{
	if (blob->is_wanted && size) {
		blob->finder->offer_blob(blob->finder->context, blob->name, bytes, size);
		map(blob);
	}
	blob->is_wanted = false;
}

void blob_trim(const struct mapped_blob *blob)
{
	if (blob->bytes)
		madvise((void *)blob->bytes, blob->size, MADV_DONTNEED);
}

void blob_close(struct mapped_blob *blob)
{
	if (blob->bytes)
		munmap((void *)blob->bytes, blob->size);
	free(blob->name);
	*blob = (struct mapped_blob){ 0 };
}
