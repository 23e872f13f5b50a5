#include "util/gzip.h"

#include <libdeflate.h>

#include "util/alloc.h"
#include "util/scope.h"

void gzip_write(const void *bytes, size_t length, int level, FILE *out)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);

	if (!compressor)
		mem_exhausted();
	size_t room = libdeflate_gzip_compress_bound(compressor, length);
	scoped_free uint8_t *gzipped = mem_resize(NULL, room, 1);

	fwrite(gzipped, 1, libdeflate_gzip_compress(compressor, bytes, length, gzipped, room), out);
	libdeflate_free_compressor(compressor);
}
