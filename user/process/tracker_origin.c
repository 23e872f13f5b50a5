/*
 * Finds the ELF file of code that is not simply mapped from one: text that a program has copied to
 * huge pages, and a library that is mapped from inside an archive. The file's other segments are
 * still mapped beside it, and show where to look.
 */
#include "process/tracker_internal.h"

#include <errno.h>
#include <fcntl.h>

#include "process/procfs.h"

/* Segments that are aligned for huge pages leave holes between them. */
#define REACH_BYTES (32ULL << 20)

enum {
	MOST_NEIGHBOURS = 4,
	COMPARED_BYTES = 256, /* aligned, so they lie in one page */
};

/* The code of an area around a sample. */
struct probe {
	struct tracker *tracker;
	const struct process *process;
	struct area *area;
	uint64_t address;
	enum {
		PROBE_UNREAD,
		PROBE_READ,
		PROBE_FAILED,
		PROBE_TOO_LATE, /* the process has gone */
	} state;
	uint8_t bytes[COMPARED_BYTES];
};

typedef const struct area *area_step(const struct address_space *, const struct area *, uint64_t);

static void set_file(struct area *area, struct code_file *file, int64_t shift,
		     enum code_origin origin)
{
	code_file_hold(file);
	code_file_release(area->file);
	area->file = file;
	area->code_shift = shift;
	area->origin = origin;
}

/* Most JIT code lies beside no file, and is never read. */
static bool read_code(struct probe *probe)
{
	if (probe->state == PROBE_UNREAD && !process_may_run(probe->process))
		probe->state = PROBE_TOO_LATE;
	if (probe->state == PROBE_UNREAD) {
		scoped_fd fd = proc_open_memory(proc_live_thread(probe->process->pid));
		ssize_t got =
			fd < 0 ? -1
			       : pread(fd, probe->bytes, COMPARED_BYTES, (off_t)probe->address);

		if (got == COMPARED_BYTES)
			probe->state = PROBE_READ;
		else
			probe->state = !got || errno == ENOENT || errno == ESRCH ? PROBE_TOO_LATE
										 : PROBE_FAILED;
	}
	return probe->state == PROBE_READ;
}

/* Whether the area matches `file` from `offset` on, as far as the probe shows. */
static bool has_same_code(const struct probe *probe, const struct code_file *file, uint64_t offset)
{
	uint8_t bytes[COMPARED_BYTES] = { 0 };
	off_t at = (off_t)(offset + probe->address - probe->area->start);

	return file->kind == IMAGE_FILE && pread(file->fd, bytes, sizeof(bytes), at) > 0 &&
	       memcmp(bytes, probe->bytes, sizeof(bytes)) == 0;
}

/* Text is copied to anonymous memory, or to a file that is only memory. */
static bool may_be_copy(const struct area *area)
{
	return !area->inode || (area->flags & AREA_HUGETLB) || starts_with(area->name, "/memfd:") ||
	       (area->file && area->file->kind == IMAGE_JIT);
}

static bool try_beside(struct probe *probe, const struct address_space *space, area_step *step)
{
	const struct area *area = probe->area, *other = step(space, area, REACH_BYTES);

	for (int i = 1; other && may_be_copy(other) && i < MOST_NEIGHBOURS; i++)
		other = other->flags & AREA_EXEC ? step(space, other, REACH_BYTES) : NULL;
	if (!other || may_be_copy(other) || (other->flags & AREA_SHARED) || !read_code(probe))
		return false;
	scoped_code_file *file = tracker_open_file(probe->tracker, probe->process, other);
	scoped_code_file *opened = code_file_open(file);
	/*
	 * Most often offsets keep step with addresses. But lld starts a segment in the page of the
	 * file where the one before ends, and the first segment may be the text itself.
	 */
	uint64_t packed = other->file_offset + other->end - other->start - getpagesize();
	uint64_t offsets[] = { other->file_offset + area->start - other->start,
			       other->start < area->start ? packed : 0 };

	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		if (!has_same_code(probe, opened, offsets[i]))
			continue;
		set_file(probe->area, file, (int64_t)(offsets[i] - area->file_offset), ORIGIN_COPY);
		return true;
	}
	return false;
}

/* The loader maps the ELF header with the first segment, which is this area or one just below. */
static bool try_inside(struct probe *probe, const struct address_space *space)
{
	struct area *area = probe->area;
	uint64_t starts[MOST_NEIGHBOURS], offset = area->file_offset;
	size_t count = 0;

	for (const struct area *part = area;
	     count < MOST_NEIGHBOURS && part && part->inode == area->inode &&
	     part->device == area->device && part->file_offset <= offset;
	     part = address_space_below(space, part, REACH_BYTES))
		starts[count++] = offset = part->file_offset;
	if (!offset && area->file->kind == IMAGE_FILE)
		return false;
	for (size_t i = 0; i < count && starts[i]; i++) {
		scoped_code_file *file =
			file_cache_open_inside(&probe->tracker->files, area->file, starts[i]);

		if (file) {
			set_file(area, file, -(int64_t)starts[i], ORIGIN_MAPPED);
			return true;
		}
	}
	return false;
}

/* Where the process is gone, or may not be read, the presumption stands. */
static bool check_presumed(struct probe *probe)
{
	struct area *area = probe->area;
	scoped_code_file *file = code_file_open(area->file);

	area->origin = ORIGIN_COPY;
	if (file->fd < 0 || !read_code(probe) ||
	    has_same_code(probe, file, area_code_offset(area, area->start)))
		return true;
	set_file(area, NULL, 0, ORIGIN_UNEXAMINED);
	return false;
}

void tracker_examine_code(struct tracker *tracker, const struct process *process,
			  const struct area *area, uint64_t ip)
{
	/* All areas are the tracker's own. */
	struct probe probe = { tracker, process, (struct area *)area,
			       .address = ip & -COMPARED_BYTES };

	if (area->origin == ORIGIN_PRESUMED && check_presumed(&probe))
		return;
	probe.area->origin = ORIGIN_MAPPED;
	for (int i = 0; process && i < ANCESTOR_LIMIT; i++) {
		const struct address_space *space = &process->space;

		if ((area->file && try_inside(&probe, space)) ||
		    (may_be_copy(area) && (try_beside(&probe, space, address_space_below) ||
					   try_beside(&probe, space, address_space_above))))
			return;
		process = process->inherits
				  ? tracker_find(tracker, process->parent_pid, process->fork_ns)
				  : NULL;
	}
	/* The area may be a parent's, whose next child can show it. */
	if (probe.state == PROBE_TOO_LATE)
		probe.area->origin = ORIGIN_UNEXAMINED;
}
