/* The mappings of one process over time. A zeroed address space is empty. */
#pragma once

#include "process/files.h"
#include "util/vec.h"

enum area_flag {
	AREA_WRITE = 1 << 0,
	AREA_EXEC = 1 << 1,
	AREA_SHARED = 1 << 2,
	AREA_HUGETLB = 1 << 3,
};

/* From the PROT_* and MAP_* bits of mmap(). */
uint32_t area_flags_of(uint32_t protection, uint32_t flags);

/* How an area came by its `file`. */
enum code_origin {
	ORIGIN_UNEXAMINED, /* it is the file that is mapped, if any */
	ORIGIN_PRESUMED,   /* the area took the place of the program's text */
	ORIGIN_MAPPED,	   /* what is mapped is all that there is to know */
	ORIGIN_COPY,	   /* the area holds a copy of that file's text */
};

/* One mapping. */
struct area {
	uint64_t start, end, file_offset;
	uint64_t device, inode; /* 0 for anonymous memory, and where a recording lacks them */
	uint64_t since_ns;
	uint64_t confirmed_ns;	/* when it was last seen again, or 0 */
	const char *name;	/* a path, "[heap]", "[stack]", "[anon]" */
	struct code_file *file; /* that its code is from, or NULL */
	int64_t code_shift;	/* an offset in `file`, less that in what is mapped */
	uint32_t flags;		/* enum area_flag */
	uint32_t generation;	/* of the inode; only an announcement has it */
	uint8_t origin;		/* enum code_origin */
	bool found;		/* read from /proc, so it may be older than `since_ns` */
};

/* Its name in a profile. The kernel's for memory with no file mislead, as "/dev/zero" does. */
const char *area_title(const struct area *area);

static inline uint64_t area_seen_ns(const struct area *area)
{
	return area->since_ns > area->confirmed_ns ? area->since_ns : area->confirmed_ns;
}

/* The offset in `area->file` of the code at `address`. */
static inline uint64_t area_code_offset(const struct area *area, uint64_t address)
{
	return address - area->start + area->file_offset + area->code_shift;
}

struct retired_area {
	struct area area;
	uint64_t until_ns;
};

struct address_space {
	void *tree;
	size_t count;
	VEC(struct retired_area) retired; /* oldest first */
};

void address_space_deinit(struct address_space *space);
/* Copies `area` in, over whatever was there. Call it in the order of time. */
void address_space_map(struct address_space *space, const struct area *area);
/* What was mapped at `address` at that time, or NULL. Valid until the next change. */
const struct area *address_space_find(const struct address_space *space, uint64_t address,
				      uint64_t time_ns);
/* The present area nearest below or above `area`, at most `reach` bytes away; or NULL. */
const struct area *address_space_below(const struct address_space *space, const struct area *area,
				       uint64_t reach);
const struct area *address_space_above(const struct address_space *space, const struct area *area,
				       uint64_t reach);
/* Notes that what is at `address` was still there at that time. */
void address_space_confirm(struct address_space *space, uint64_t address, uint64_t time_ns);
typedef void area_visitor(void *context, const struct area *area);
/* What is mapped now and has a code file, in address order. */
void address_space_each_code(const struct address_space *space, area_visitor *visit, void *context);
/* Drops the history before that time. */
void address_space_forget(struct address_space *space, uint64_t before_ns);
