/*
 * We have the kernel copy a byte of our page to a mapping of that same page, which is not faulted
 * in. The sample of that fault holds the page's physical address, and the kernel's registers. One
 * of those is the source of the copy: the page's address in the linear map.
 */
#include "collect/linear_map.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

#include "records.h"
#include "source/events.h"
#include "util/scope.h"

/* The linear map's offset is a multiple of this. */
#define LINEAR_MAP_ALIGNMENT (512ULL << 20)

enum {
	/* Places in the page. The source is one that no other pointer is likely to end in. */
	SOURCE_BYTE = 0x5a5,
	TARGET_BYTE = 0,
};

struct fault_sample {
	struct perf_event_header header;
	uint64_t address, abi, registers[]; /* the physical address follows the last */
};

static int open_own_faults(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_PAGE_FAULTS_MIN,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_PHYS_ADDR,
		.sample_regs_intr = (1ULL << host_ops.copy_registers) - 1,
		.exclude_user = 1,
	};

	return event_open(&attr, -1, -1);
}

static bool find_source(const struct fault_sample *sample, struct page_addresses *found)
{
	uint64_t physical_address = sample->registers[host_ops.copy_registers];

	found->physical = physical_address - TARGET_BYTE;
	for (unsigned int i = 0; physical_address && i < host_ops.copy_registers; i++) {
		uint64_t pointer = untagged(sample->registers[i]);
		/* The copy may have stepped past its one byte already. */
		uint64_t step = (pointer - SOURCE_BYTE - found->physical) % LINEAR_MAP_ALIGNMENT;

		found->linear = pointer - SOURCE_BYTE - step;
		if ((int64_t)pointer < 0 && step <= 1)
			return true;
	}
	return false;
}

int linear_map_locate(int fd, char *page, struct page_addresses *found)
{
	size_t page_bytes = getpagesize();
	scoped_fd event = open_own_faults();

	if (event < 0)
		return event;
	struct perf_event_mmap_page *ring =
		mmap(NULL, 2 * page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);

	if (ring == MAP_FAILED)
		return -errno;
	const struct fault_sample *sample = (void *)((char *)ring + page_bytes);
	size_t sample_bytes = sizeof(*sample) + (host_ops.copy_registers + 1) * sizeof(uint64_t);
	bool located =
		!madvise(page, page_bytes, MADV_DONTNEED) &&
		pread(fd, page + TARGET_BYTE, 1, SOURCE_BYTE) == 1 &&
		ring->data_head >= sample_bytes && sample->header.type == PERF_RECORD_SAMPLE &&
		sample->address == (uintptr_t)page + TARGET_BYTE && find_source(sample, found);

	munmap(ring, 2 * page_bytes);
	return located ? 0 : -ENODATA;
}
