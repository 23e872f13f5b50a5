#include "process/area_log.h"

#include <sys/param.h>

enum {
	FIRST_BYTES = 2048, /* the mappings of a program with one library */
};

struct logged_area {
	uint64_t start, end, file_offset, device, inode, since_ns;
	uint32_t generation;
	uint16_t flags, bytes;
	char name[];
};

void area_log_add(struct area_log *log, const struct area *area)
{
	size_t name_bytes = strlen(area->name) + 1;
	size_t bytes = roundup(sizeof(struct logged_area) + name_bytes, sizeof(uint64_t));

	if (log->used + bytes > log->capacity) {
		log->capacity = MAX(FIRST_BYTES, 2 * log->used + bytes);
		log->bytes = mem_resize(log->bytes, log->capacity, 1);
	}
	struct logged_area *logged = (void *)(log->bytes + log->used);

	*logged = (struct logged_area){ area->start,	  area->end,   area->file_offset,
					area->device,	  area->inode, area->since_ns,
					area->generation, area->flags, bytes };
	memcpy(logged->name, area->name, name_bytes);
	log->used += bytes;
}

bool area_log_next(const struct area_log *log, uint32_t *position, struct area *area)
{
	if (*position >= log->used)
		return false;
	const struct logged_area *logged = (const void *)(log->bytes + *position);

	*area = (struct area){ .start = logged->start,
			       .end = logged->end,
			       .file_offset = logged->file_offset,
			       .device = logged->device,
			       .inode = logged->inode,
			       .since_ns = logged->since_ns,
			       .name = logged->name,
			       .flags = logged->flags,
			       .generation = logged->generation };
	*position += logged->bytes;
	return true;
}

void area_log_clear(struct area_log *log)
{
	free(log->bytes);
	*log = (struct area_log){ 0 };
}
