#include "process/address_space.h"

#include <search.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "util/bisect.h"

enum {
	/* Beyond these a program remaps so fast that "unknown" is the affordable answer. */
	RETIRED_LIMIT = 1 << 16,
	HISTORY_SEARCH_LIMIT = 4096,
};

/* Areas never overlap in the tree, so any overlap is a match. */
static int compare_areas(const void *left, const void *right)
{
	const struct area *a = left, *b = right;

	return a->end <= b->start ? -1 : a->start >= b->end;
}

static struct area copy_part(const struct area *area, uint64_t start, uint64_t end)
{
	struct area part = *area;

	part.start = start;
	part.end = end;
	part.file_offset += start - area->start;
	part.name = str_copy(area->name);
	code_file_hold(part.file);
	return part;
}

static void release_contents(struct area *area)
{
	free((char *)area->name);
	code_file_release(area->file);
}

static void destroy_area(void *area)
{
	release_contents(area);
	free(area);
}

static void insert_part(struct address_space *space, const struct area *area, uint64_t start,
			uint64_t end)
{
	struct area *part = mem_alloc(1, sizeof(*part));

	*part = copy_part(area, start, end);
	if (tsearch(part, &space->tree, compare_areas))
		space->count++;
	else
		destroy_area(part);
}

static struct area *find_overlap(const struct address_space *space, uint64_t start, uint64_t end)
{
	struct area key = { .start = start, .end = end };
	struct area **node = tfind(&key, &space->tree, compare_areas);

	return node ? *node : NULL;
}

/* Takes what `newer` covers out of `old`, and keeps it as history. */
static void overwrite(struct address_space *space, struct area *old, const struct area *newer)
{
	uint64_t start = old->start > newer->start ? old->start : newer->start;
	uint64_t end = old->end < newer->end ? old->end : newer->end;

	tdelete(old, &space->tree, compare_areas);
	space->count--;
	if (old->start < start)
		insert_part(space, old, old->start, start);
	if (end < old->end)
		insert_part(space, old, end, old->end);
	if (space->retired.count < RETIRED_LIMIT)
		vec_push(&space->retired, { copy_part(old, start, end), newer->since_ns });
	destroy_area(old);
}

static bool is_same_mapping(const struct area *a, const struct area *b)
{
	return a->start == b->start && a->end == b->end && a->file_offset == b->file_offset &&
	       a->device == b->device && a->inode == b->inode && a->generation == b->generation &&
	       a->flags == b->flags && a->file == b->file && a->found == b->found &&
	       strcmp(a->name, b->name) == 0;
}

void address_space_map(struct address_space *space, const struct area *area)
{
	if (area->start >= area->end)
		return;
	struct area *old = find_overlap(space, area->start, area->end);

	/* An allocator maps and unmaps one buffer again and again. */
	if (old && is_same_mapping(old, area)) {
		old->confirmed_ns = area->since_ns;
		return;
	}
	for (; old; old = find_overlap(space, area->start, area->end))
		overwrite(space, old, area);
	insert_part(space, area, area->start, area->end);
}

struct code_walk {
	area_visitor *visit;
	void *context;
};

static void visit_node(const void *node, VISIT order, void *context)
{
	const struct area *area = *(const struct area *const *)node;
	const struct code_walk *walk = context;

	if ((order == postorder || order == leaf) && area->file)
		walk->visit(walk->context, area);
}

void address_space_each_code(const struct address_space *space, area_visitor *visit, void *context)
{
	twalk_r(space->tree, visit_node, &(struct code_walk){ visit, context });
}

void address_space_confirm(struct address_space *space, uint64_t address, uint64_t time_ns)
{
	struct area *area = find_overlap(space, address, address + 1);

	if (area)
		area->confirmed_ns = time_ns;
}

const struct area *address_space_below(const struct address_space *space, const struct area *area,
				       uint64_t reach)
{
	const struct area *nearest = NULL, *nearer;

	for (uint64_t start = area->start - MIN(reach, area->start);
	     start < area->start && (nearer = find_overlap(space, start, area->start));
	     start = nearer->end)
		nearest = nearer;
	return nearest;
}

const struct area *address_space_above(const struct address_space *space, const struct area *area,
				       uint64_t reach)
{
	const struct area *nearest = NULL, *nearer;

	for (uint64_t end = area->end + reach;
	     end > area->end && (nearer = find_overlap(space, area->end, end)); end = nearer->start)
		nearest = nearer;
	return nearest;
}

static size_t first_retired_after(const struct address_space *space, uint64_t time_ns)
{
	return bisect(at, space->retired.count, space->retired.items[at].until_ns <= time_ns);
}

static const struct area *find_retired(const struct address_space *space, uint64_t address,
				       uint64_t time_ns)
{
	size_t first = first_retired_after(space, time_ns);

	for (size_t i = first; i < space->retired.count && i < first + HISTORY_SEARCH_LIMIT; i++) {
		const struct area *area = &space->retired.items[i].area;

		if (address >= area->start && address < area->end)
			return area;
	}
	return NULL;
}

const struct area *address_space_find(const struct address_space *space, uint64_t address,
				      uint64_t time_ns)
{
	const struct area *area = find_overlap(space, address, address + 1);

	if (!area || area->since_ns <= time_ns)
		return area;
	const struct area *retired = find_retired(space, address, time_ns);

	/* /proc gave truer bounds for the same memory. */
	if (retired && !(area->found && !area->inode && !retired->inode))
		area = retired;
	return area->since_ns <= time_ns || area->found ? area : NULL;
}

void address_space_forget(struct address_space *space, uint64_t before_ns)
{
	size_t dropped = first_retired_after(space, before_ns);

	for (size_t i = 0; i < dropped; i++)
		release_contents(&space->retired.items[i].area);
	space->retired.count -= dropped;
	if (space->retired.count)
		memmove(space->retired.items, space->retired.items + dropped,
			space->retired.count * sizeof(*space->retired.items));
	else
		vec_free(&space->retired);
}

void address_space_deinit(struct address_space *space)
{
	address_space_forget(space, UINT64_MAX);
	tdestroy(space->tree, destroy_area);
	*space = (struct address_space){ 0 };
}

uint32_t area_flags_of(uint32_t protection, uint32_t flags)
{
	return (protection & PROT_WRITE ? AREA_WRITE : 0) |
	       (protection & PROT_EXEC ? AREA_EXEC : 0) | (flags & MAP_SHARED ? AREA_SHARED : 0) |
	       (flags & MAP_HUGETLB ? AREA_HUGETLB : 0);
}

const char *area_title(const struct area *area)
{
	if (starts_with(area->name, "/SYSV") && (area->flags & AREA_SHARED))
		return "[sysv]";
	if (!same_text(area->name, "/dev/zero") && !same_text(area->name, "/anon_hugepage"))
		return area->name;
	return area->flags & AREA_SHARED ? "[shared]" : "[anon]";
}
