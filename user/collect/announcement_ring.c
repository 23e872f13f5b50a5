#include "collect/announcement_ring.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "source/events.h"
#include "util/scope.h"

static const struct perf_event_attr silent = {
	.size = sizeof(silent),
	.type = PERF_TYPE_SOFTWARE,
	.config = PERF_COUNT_SW_DUMMY,
	.sample_type = PERF_SAMPLE_TIME,
	.sample_id_all = 1,
	.use_clockid = 1,
	.clockid = CLOCK_MONOTONIC,
};

static int open_ring(struct announcement_ring *ring, int cpu, size_t bytes)
{
	struct perf_event_attr attr = silent;

	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	attr.watermark = 1;
	attr.wakeup_watermark = bytes / 4;
	scoped_fd fd = event_open(&attr, cpu, -1);

	if (fd < 0)
		return fd;
	void *memory = mmap(NULL, bytes + getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return -ENOMEM;
	*ring = (struct announcement_ring){ fd_take(&fd), cpu, memory,
					    .mapped_bytes = bytes + getpagesize() };
	return 0;
}

int announcement_ring_open(struct announcement_ring *ring, int cpu, size_t bytes)
{
	int error;

	/* The allowance of locked memory is shared with this user's other profilers. */
	while ((error = open_ring(ring, cpu, bytes)) == -ENOMEM && bytes > (size_t)getpagesize())
		bytes /= 2;
	return error;
}

void announcement_ring_close(struct announcement_ring *ring)
{
	if (!ring->control)
		return;
	announcement_ring_hush(ring, 0);
	vec_free(&ring->announcers);
	munmap(ring->control, ring->mapped_bytes);
	close(ring->fd);
	*ring = (struct announcement_ring){ 0 };
}

int announcement_ring_listen(struct announcement_ring *ring, int tid, enum announced what)
{
	struct perf_event_attr attr = silent;

	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
	attr.mmap_data = what == ANNOUNCE_ALL;
	attr.inherit = tid >= 0;
	scoped_fd fd =
		(int)syscall(SYS_perf_event_open, &attr, tid, ring->cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
		return -errno;
	vec_push(&ring->announcers, fd_take(&fd));
	return 0;
}

void announcement_ring_hush(struct announcement_ring *ring, size_t kept)
{
	size_t closed = ring->announcers.count - kept;

	for (size_t i = 0; i < ring->announcers.count; i++) {
		if (i < closed)
			close(ring->announcers.items[i]);
		else
			ring->announcers.items[i - closed] = ring->announcers.items[i];
	}
	ring->announcers.count = kept;
}
