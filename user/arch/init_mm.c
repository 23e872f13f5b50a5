#include "arch/init_mm.h"

#include <unistd.h>

#include "settings.h"
#include "util/alloc.h"
#include "util/scope.h"

#define MOST_KERNEL_DATA_BYTES (16ULL << 20)
#define MOST_KERNEL_IMAGE_BYTES (1ULL << 30)

/* init_mm alone describes the kernel's image. */
static uint64_t table_if_init_mm(const struct loader_facts *loader, const uint64_t *words,
				 enum table_place place)
{
	uint64_t start_code = words[loader->mm_words.start_code];
	uint64_t end_code = words[loader->mm_words.end_code];
	uint64_t end_data = words[loader->mm_words.end_data], table = words[loader->mm_words.pgd];
	bool is_in_order = start_code < end_code && end_code <= loader->kernel_data[0] &&
			   loader->kernel_data[1] < end_data;
	bool is_placed = place == TABLE_AFTER_DATA
				 ? table - end_data < MOST_KERNEL_IMAGE_BYTES
				 : end_code <= table && table < loader->kernel_data[0] &&
					   (start_code | end_code) % getpagesize() == 0;

	return is_in_order && is_placed && end_data - start_code < MOST_KERNEL_IMAGE_BYTES &&
			       table % getpagesize() == 0
		       ? table
		       : 0;
}

uint64_t init_mm_table(const struct walk_probe *probe, enum table_place place)
{
	const struct loader_facts *loader = probe->loader;
	uint64_t bytes = loader->kernel_data[1] - loader->kernel_data[0], found = 0;

	if (bytes > MOST_KERNEL_DATA_BYTES)
		return 0;
	scoped_free uint64_t *words = mem_alloc(bytes, 1);

	if (probe->read_kernel(probe->context, loader->kernel_data[0], words, bytes))
		return 0;
	for (size_t at = 0; at + loader->mm_words.count <= bytes / sizeof(*words); at++) {
		uint64_t table = table_if_init_mm(loader, words + at, place);

		if (table && found)
			return 0;
		found = table ?: found;
	}
	return found;
}
