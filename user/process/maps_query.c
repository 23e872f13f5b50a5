#include "process/maps_query.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "process/procfs.h"

/* PROCMAP_QUERY, which older headers lack. */
struct query {
	uint64_t size, wanted, address;
	uint64_t start, end, flags, page_bytes, file_offset, inode;
	uint32_t major, minor, name_bytes, build_id_bytes;
	uint64_t name, build_id;
};

#define QUERY_MAPS _IOWR('f', 17, struct query)

enum {
	QUERY_WRITABLE = 1 << 1,
	QUERY_EXECUTABLE = 1 << 2,
	QUERY_SHARED = 1 << 3,
	QUERY_OR_NEXT = 1 << 4,
};

static bool ask(int fd, uint64_t address, uint64_t wanted, struct queried_area *found)
{
	struct query query = { sizeof(query), wanted, address, .name_bytes = sizeof(found->name),
			       .name = (uintptr_t)found->name };

	found->name[0] = '\0';
	if (ioctl(fd, QUERY_MAPS, &query))
		return false;
	bool is_hugetlb = !query.major && query.page_bytes > (uint64_t)getpagesize();

	found->area = (struct area){
		.start = query.start,
		.end = query.end,
		.file_offset = query.file_offset,
		.device = makedev(query.major, query.minor),
		.inode = query.inode,
		.name = area_name_of(found->name),
		.flags = (query.flags & QUERY_WRITABLE ? AREA_WRITE : 0) |
			 (query.flags & QUERY_EXECUTABLE ? AREA_EXEC : 0) |
			 (query.flags & QUERY_SHARED ? AREA_SHARED : 0) |
			 (is_hugetlb ? AREA_HUGETLB : 0),
		.found = true,
	};
	return true;
}

bool maps_query_at(int fd, uint64_t address, struct queried_area *found)
{
	return ask(fd, address, 0, found);
}

bool maps_query_next_code(int fd, uint64_t address, struct queried_area *found)
{
	return ask(fd, address, QUERY_EXECUTABLE | QUERY_OR_NEXT, found);
}

int maps_query_open(uint32_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/maps", pid);
	return open(path, O_RDONLY | O_CLOEXEC);
}

bool maps_query_works(void)
{
	scoped_fd fd = maps_query_open(getpid());
	struct queried_area found;

	return maps_query_next_code(fd, 0, &found);
}
