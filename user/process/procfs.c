#include "process/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/scope.h"
#include "vocabulary.h"

enum {
	STAT_FIELD_STATE = 3,
	STAT_FIELD_PARENT = 4,
	STAT_FIELD_FLAGS = 9,
	STAT_FIELD_THREADS = 20,
	STAT_FIELD_START_TICKS = 22,
	STAT_FIELD_HEAP_START = 47,
	FLAG_EXITING = 1 << 2,	 /* PF_EXITING */
	FLAG_BARE_FORK = 1 << 6, /* PF_FORKNOEXEC */
	LONGEST_LINE_BYTES = 1 << 14,
};

int proc_read_boot_id(char boot_id[BOOT_ID_BYTES])
{
	int length = file_read_text(boot_id, BOOT_ID_BYTES, "/proc/sys/kernel/random/boot_id");

	return length < 0 ? length : 0;
}

int proc_read_stat(uint32_t pid, struct proc_stat *stat)
{
	char text[1024];
	int length = file_read_text(text, sizeof(text), "/proc/%u/stat", pid);

	if (length < 0)
		return length;
	/* The name may hold spaces and parentheses itself. */
	char *name = strchr(text, '('), *rest = strrchr(text, ')');

	if (!name || !rest || !rest[1])
		return -ESRCH;
	*stat = (struct proc_stat){ .state = rest[2] };
	snprintf(stat->comm, sizeof(stat->comm), "%.*s", (int)(rest - name - 1), name + 1);
	rest += 2;
	for (int field = STAT_FIELD_STATE; rest; field++) {
		const char *value = strsep(&rest, " ");

		if (field == STAT_FIELD_PARENT)
			stat->parent_pid = strtoul(value, NULL, 10);
		if (field == STAT_FIELD_FLAGS) {
			stat->is_exiting = strtoul(value, NULL, 10) & FLAG_EXITING;
			stat->is_bare_fork = strtoul(value, NULL, 10) & FLAG_BARE_FORK;
		}
		if (field == STAT_FIELD_THREADS)
			stat->threads = strtoul(value, NULL, 10);
		if (field == STAT_FIELD_START_TICKS)
			stat->start_ticks = strtoull(value, NULL, 10);
		if (field == STAT_FIELD_HEAP_START)
			stat->heap_start = strtoull(value, NULL, 10);
	}
	return 0;
}

/* How far our time namespace has moved the boot. */
static int64_t read_boot_offset_ns(void)
{
	char text[256], *at;

	if (file_read_text(text, sizeof(text), "/proc/self/timens_offsets") < 0 ||
	    !(at = strstr(text, "boottime")))
		return 0;
	int64_t seconds = strtoll(at + strlen("boottime"), &at, 10);

	return seconds * (int64_t)NS_PER_SECOND + strtoll(at, NULL, 10);
}

uint64_t proc_age_ns(uint64_t start_ticks)
{
	uint64_t start_ns = start_ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK)),
		 now = clock_ns(CLOCK_BOOTTIME);

	return now > start_ns ? now - start_ns : 0;
}

uint64_t proc_start_ticks(uint64_t start_ns)
{
	static _Atomic int64_t offset_ns = INT64_MIN;

	if (offset_ns == INT64_MIN)
		offset_ns = read_boot_offset_ns();
	return (start_ns + offset_ns) / (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

bool proc_exists(uint32_t pid)
{
	return pid && (!kill((pid_t)pid, 0) || errno != ESRCH);
}

bool proc_is_running(uint32_t pid)
{
	struct proc_stat stat = { 0 };

	return proc_exists(pid) && !proc_read_stat(pid, &stat) &&
	       (stat.state != 'Z' || stat.threads > 1);
}

uint32_t proc_live_thread(uint32_t pid)
{
	struct proc_stat stat = { 0 };

	if (proc_read_stat(pid, &stat) || stat.state != 'Z' || stat.threads < 2)
		return pid;
	scoped_free char *path = str_format("/proc/%u/task", pid);
	scoped_dir *threads = opendir(path);

	for (struct dirent *entry; threads && (entry = readdir(threads));) {
		uint32_t tid = strtoul(entry->d_name, NULL, 10);

		if (tid && tid != pid)
			return tid;
	}
	return pid;
}

int proc_open_root(uint32_t pid)
{
	scoped_free char *path = str_format("/proc/%u/root", pid);

	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int proc_open_memory(uint32_t tid)
{
	scoped_free char *path = str_format("/proc/%u/mem", tid);

	return open(path, O_RDONLY | O_CLOEXEC);
}

uint64_t proc_mean_turn_ns(uint32_t tid)
{
	char text[128];

	if (file_read_text(text, sizeof(text), "/proc/%u/schedstat", tid) <= 0)
		return 0;
	uint64_t turns = strtoull(strrchr(text, ' ') ?: "", NULL, 10);

	return turns ? strtoull(text, NULL, 10) / turns : 0;
}

static FILE *open_proc_file(uint32_t pid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/%s", pid, name);
	return fopen(path, "re");
}

int proc_read_status(uint32_t pid, struct proc_status *status)
{
	scoped_file *file = open_proc_file(pid, "status");
	scoped_free char *line = NULL;
	size_t capacity = 0;

	if (!file)
		return -errno;
	*status = (struct proc_status){ .innermost_pid = pid };
	while (getline(&line, &capacity, file) > 0) {
		const char *last_column = strrchr(line, '\t');
		uint64_t number = last_column ? strtoull(last_column, NULL, 10) : 0;

		if (starts_with(line, "Tgid:"))
			status->tgid = number;
		else if (starts_with(line, "NStgid:"))
			status->innermost_pid = number;
		else if (starts_with(line, "Uid:"))
			status->uid = number;
		else if (starts_with(line, "VmRSS:"))
			status->resident_bytes = number * 1024;
		else if (starts_with(line, "RssAnon:"))
			status->anonymous_bytes = number * 1024;
		else if (starts_with(line, "VmSize:"))
			status->mapped_bytes = number * 1024;
		else if (starts_with(line, "VmPTE:"))
			status->page_table_bytes = number * 1024;
		else if (starts_with(line, "HugetlbPages:"))
			status->hugetlb_bytes = number * 1024;
		else if (starts_with(line, "THP_enabled:"))
			status->thp_disabled = number ? ANSWER_NO : ANSWER_YES;
	}
	return status->tgid ? 0 : -ESRCH;
}

const char *area_name_of(char *name)
{
	static const char deleted[] = " (deleted)";
	size_t length = strlen(name), suffix = sizeof(deleted) - 1;

	if (length > suffix && strcmp(name + length - suffix, deleted) == 0)
		name[length - suffix] = '\0';
	return !*name || strcmp(name, "//anon") == 0 ? "[anon]" : name;
}

/* "start-end rwxp offset major:minor inode   name" */
static bool parse_mapping(char *line, struct area *area)
{
	*area = (struct area){ .found = true, .start = strtoull(line, &line, 16) };
	if (*line != '-')
		return false;
	area->end = strtoull(line + 1, &line, 16);
	if (strlen(line) < sizeof(" rwxp 0 0:0 0"))
		return false;
	area->flags = (line[2] == 'w' ? AREA_WRITE : 0) | (line[3] == 'x' ? AREA_EXEC : 0) |
		      (line[4] == 's' ? AREA_SHARED : 0);
	area->file_offset = strtoull(line + 5, &line, 16);
	unsigned int major = strtoul(line, &line, 16), minor = strtoul(line + 1, &line, 16);

	area->device = makedev(major, minor);
	area->inode = strtoull(line, &line, 10);
	line += strspn(line, " ");
	area->name = area_name_of(line);
	return true;
}

/* A private mapping of /dev/zero is anonymous memory with a name. */
static bool is_file_backed(const struct area *area)
{
	return area->flags & AREA_SHARED || (area->inode && strcmp(area->name, "/dev/zero") != 0);
}

bool proc_mapping_is_misaligned(const struct proc_mapping *mapping, uint64_t region_bytes)
{
	return mapping->file_backed && region_bytes &&
	       (mapping->area.start - mapping->area.file_offset) % region_bytes;
}

/* A process may have a million lines, so a label is compared only with those of its length. */
#define IS_LABEL(text) (length == sizeof(text) - 1 && memcmp(line, text, sizeof(text) - 1) == 0)

static uint64_t figure_after(const char *colon)
{
	uint64_t figure = 0;

	while (*++colon == ' ')
		;
	for (; *colon >= '0' && *colon <= '9'; colon++)
		figure = figure * 10 + *colon - '0';
	return figure;
}

/* False after a mapping's last line. */
static bool parse_figure(const char *line, struct proc_mapping *mapping)
{
	const char *colon = line;

	while (*colon && *colon != ':')
		colon++;
	size_t length = *colon ? colon - line : 0;
	bool hugetlb = IS_LABEL("Shared_Hugetlb") || IS_LABEL("Private_Hugetlb");

	if (hugetlb || IS_LABEL("Rss"))
		mapping->resident_bytes += figure_after(colon) * 1024;
	if (hugetlb || IS_LABEL("AnonHugePages") || IS_LABEL("ShmemPmdMapped") ||
	    IS_LABEL("FilePmdMapped"))
		mapping->huge_bytes += figure_after(colon) * 1024;
	if (mapping->file_backed ? IS_LABEL("Anonymous")
				 : IS_LABEL("Shared_Clean") || IS_LABEL("Shared_Dirty"))
		mapping->cow_bytes += figure_after(colon) * 1024;
	if (IS_LABEL("LazyFree"))
		mapping->lazy_free_bytes = figure_after(colon) * 1024;
	if (IS_LABEL("THPeligible"))
		mapping->thp_eligible = figure_after(colon);
	if (!IS_LABEL("VmFlags"))
		return true;
	mapping->advised_huge = strstr(line, " hg");
	mapping->advised_not_huge = strstr(line, " nh");
	mapping->area.flags |= strstr(line, " ht") ? AREA_HUGETLB : 0;
	return false;
}

/* Lines are parsed where they were read, which getline() would copy first. */
struct line_reader {
	int fd;
	size_t start, end;
	char text[LONGEST_LINE_BYTES];
};

/* Without its newline, and valid until the next. NULL at the end. */
static char *next_line(struct line_reader *reader)
{
	for (bool is_cut = false;;) {
		char *line = reader->text + reader->start;
		size_t left = reader->end - reader->start;
		char *newline = memchr(line, '\n', left);

		if (newline) {
			*newline = '\0';
			reader->start += newline + 1 - line;
			return is_cut ? newline : line;
		}
		/* One that is too long counts as empty. */
		is_cut |= left == sizeof(reader->text);
		reader->start = 0;
		reader->end = is_cut ? 0 : left;
		memmove(reader->text, line, reader->end);
		ssize_t got = read(reader->fd, reader->text + reader->end,
				   sizeof(reader->text) - reader->end);

		if (got <= 0)
			return NULL;
		reader->end += got;
	}
}

/* How many it visited, or -errno. */
static ssize_t visit_mappings(uint32_t id, bool measure, size_t most, proc_mapping_visitor *visit,
			      void *context)
{
	scoped_free char *path = str_format("/proc/%u/%s", id, measure ? "smaps" : "maps");
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
	char name[LONGEST_LINE_BYTES], *line;
	struct line_reader reader;
	size_t count = 0;

	if (fd < 0)
		return -errno;
	reader.fd = fd;
	reader.start = reader.end = 0;
	while (count < most && (line = next_line(&reader))) {
		struct proc_mapping mapping = { 0 };

		if (!parse_mapping(line, &mapping.area))
			continue;
		mapping.area.name = memcpy(name, mapping.area.name, strlen(mapping.area.name) + 1);
		mapping.file_backed = is_file_backed(&mapping.area);
		for (bool more = measure; more;)
			more = (line = next_line(&reader)) && parse_figure(line, &mapping);
		visit(context, &mapping);
		count++;
	}
	return (ssize_t)count;
}

static int visit_process(uint32_t pid, bool measure, size_t most, proc_mapping_visitor *visit,
			 void *context)
{
	ssize_t count = visit_mappings(pid, measure, most, visit, context);
	uint32_t thread = count > 0 || count == -ENOENT ? pid : proc_live_thread(pid);

	if (thread != pid)
		count = visit_mappings(thread, measure, most, visit, context);
	return count < 0 ? (int)count : 0;
}

int proc_each_mapping(uint32_t pid, bool measure, proc_mapping_visitor *visit, void *context)
{
	return visit_process(pid, measure, SIZE_MAX, visit, context);
}

int proc_first_mappings(uint32_t pid, size_t most, proc_mapping_visitor *visit, void *context)
{
	return visit_process(pid, false, most, visit, context);
}
