#include "debuginfo/mini_debug_info.h"

#include <errno.h>
#include <lzma.h>
#include <sys/mman.h>

#include "debuginfo/debug_file.h"
#include "util/alloc.h"
#include "util/scope.h"
#include "util/trouble.h"

#define BLOB_NAME ".gnu_debugdata"

enum {
	MOST_INFLATED_BYTES = 64 << 20,
	MOST_DECODER_BYTES = 80 << 20, /* `xz -9` needs 65M */
	CHUNK_BYTES = 64 << 10,
};

/* A descriptor, or -errno. */
static int inflate(const uint8_t *bytes, size_t size)
{
	scoped(lzma_end) lzma_stream stream = { .next_in = bytes, .avail_in = size };
	scoped_free uint8_t *chunk = mem_alloc(CHUNK_BYTES, 1);
	scoped_fd fd = memfd_create("symbols", MFD_CLOEXEC);

	if (fd < 0)
		return -errno;
	lzma_ret result = lzma_stream_decoder(&stream, MOST_DECODER_BYTES, 0);

	while (result == LZMA_OK) {
		stream.next_out = chunk;
		stream.avail_out = CHUNK_BYTES;
		result = lzma_code(&stream, LZMA_FINISH);
		ssize_t count = stream.next_out - chunk;

		if (stream.total_out > MOST_INFLATED_BYTES || result == LZMA_MEMLIMIT_ERROR)
			return -EFBIG;
		if (result == LZMA_MEM_ERROR || write(fd, chunk, count) != count)
			return -ENOMEM;
	}
	return result == LZMA_STREAM_END ? fd_take(&fd) : -EINVAL;
}

static void tell_failure(const struct finder *finder, const char *path, int error)
{
	if (error_is_transient(error))
		finder_transient_failure(finder, path, error);
	else
		finder_warn(finder, "%s: its .gnu_debugdata is %s, so some functions have no names",
			    path, error == -EFBIG ? "too large once inflated" : "damaged");
}

struct elf_file *mini_debug_info_open(const struct elf_file *file, const char *path,
				      const struct finder *finder)
{
	GElf_Shdr header;

	if (!elf_file_section(file, ".gnu_debugdata", &header))
		return NULL;
	const uint8_t *bytes = elf_file_bytes(file, header.sh_offset, header.sh_size);
	int kept = finder->open_blob ? finder->open_blob(finder->context, BLOB_NAME) : -EPERM;
	int fd = kept >= 0 ? kept : bytes ? inflate(bytes, header.sh_size) : -EINVAL;
	struct elf_file *inflated = elf_file_open(fd);

	if (!inflated) {
		tell_failure(finder, path, fd < 0 ? fd : -errno);
		return NULL;
	}
	inflated->is_copy = true;
	if (kept == -ENOENT && inflated->size <= FINDER_MOST_BLOB_BYTES)
		finder->offer_blob(finder->context, BLOB_NAME, inflated->bytes, inflated->size);
	return inflated;
}
