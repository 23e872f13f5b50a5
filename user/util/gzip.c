#include "util/gzip.h"

#include <libdeflate.h>

#include "util/alloc.h"
#include "util/log.h"
#include "util/scope.h"

void gzip_write(const void *bytes, size_t length, int level, FILE *out)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);

	if (!compressor)
		exit(fail(EXIT_FAILURE, "out of memory."));
	size_t room = libdeflate_gzip_compress_bound(compressor, length);
	scoped_free uint8_t *gzipped = mem_resize(NULL, room, 1);

	fwrite(gzipped, 1, libdeflate_gzip_compress(compressor, bytes, length, gzipped, room), out);
	libdeflate_free_compressor(compressor);
}
