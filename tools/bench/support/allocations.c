/* Preloaded, this appends every allocation to the file that ALLOCATION_LOG names. */
#include <execinfo.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "allocations.h"

enum {
	SITE_FRAMES = 8
};

/* glibc's own entry points: dlsym() would allocate. */
void *real_malloc(size_t bytes) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t bytes) __asm__("__libc_calloc");
void *real_realloc(void *block, size_t bytes) __asm__("__libc_realloc");

static struct allocation_log *shared_log;
static __thread bool is_logging __attribute__((tls_model("initial-exec")));

__attribute__((constructor)) static void open_log(void)
{
	size_t bytes = sizeof(*shared_log) + LOG_MAX_ALLOCATIONS * sizeof(struct allocation);
	const char *path = getenv("ALLOCATION_LOG");
	int fd = path ? open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
	void *mapping;

	if (fd < 0 || ftruncate(fd, (off_t)bytes))
		abort();
	mapping = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (mapping == MAP_FAILED)
		abort();
	close(fd);
	shared_log = mapping;
}

/* Programs wrap the allocator several times over, so a site is a few frames deep. */
static uint32_t hash_site(void)
{
	void *frames[SITE_FRAMES];
	int count = backtrace(frames, SITE_FRAMES);
	uint64_t hash = 0;

	for (int i = 0; i < count; i++)
		hash = (hash ^ (uintptr_t)frames[i]) * 0x9e3779b97f4a7c15ULL;
	return hash >> 32;
}

static void *logged(void *block, size_t bytes)
{
	struct allocation allocation = { .start = (uintptr_t)block, .bytes = bytes };
	struct timespec now;
	uint64_t index;

	if (!shared_log || !block || is_logging)
		return block;
	is_logging = true;
	allocation.site = hash_site();
	is_logging = false;
	clock_gettime(CLOCK_MONOTONIC, &now);
	allocation.time_ns = now.tv_sec * 1000000000ULL + now.tv_nsec;
	index = __atomic_fetch_add(&shared_log->count, 1, __ATOMIC_RELAXED);
	if (index < LOG_MAX_ALLOCATIONS)
		shared_log->allocations[index] = allocation;
	return block;
}

void *malloc(size_t size)
{
	return logged(real_malloc(size), size);
}

void *calloc(size_t nmemb, size_t size)
{
	return logged(real_calloc(nmemb, size), nmemb * size);
}

void *realloc(void *ptr, size_t size)
{
	return logged(real_realloc(ptr, size), size);
}
