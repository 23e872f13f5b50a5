/*
 * Opens an untrusted snapshot. SQLite gets a copy in memory, so it never looks for a journal beside
 * the file, and it may do nothing but read plain tables.
 */
#include <endian.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include "profile/snapshot_format.h"
#include "profile/snapshot_tables.h"
#include "util/scope.h"

/* The start of every SQLite file. Numbers are big-endian. */
struct file_header {
	char magic[16];
	uint16_t page_bytes; /* 1 stands for 65,536 */
	uint8_t write_version, read_version;
	uint8_t skipped_1[8];
	uint32_t page_count;
	uint8_t skipped_2[28];
	uint32_t user_version, skipped_3, application_id;
	uint8_t skipped_4[28];
};

_Static_assert(sizeof(struct file_header) == 100, "as SQLite defines it");

enum {
	STEPS_PER_CHECK = 1 << 16,
	STEPS_PER_BYTE = 8,
	LONGEST_STATEMENT = 1 << 15
};

__attribute__((format(printf, 3, 4))) static int refuse(struct snapshot_request *request, int error,
							const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(request->problem, sizeof(request->problem), format, arguments);
	va_end(arguments);
	return error;
}

static bool is_our_header(const struct file_header *header)
{
	return memcmp(header->magic, "SQLite format 3", sizeof(header->magic)) == 0 &&
	       be32toh(header->application_id) == SNAPSHOT_APPLICATION_ID;
}

bool snapshot_is_ours(int fd)
{
	struct file_header header;

	return pread(fd, &header, sizeof(header), 0) == sizeof(header) && is_our_header(&header);
}

/* The bytes read, which are fewer only at the end of the file; or -errno. */
static ssize_t read_fully(int fd, void *buffer, size_t bytes)
{
	size_t done = 0;

	while (done < bytes) {
		ssize_t got = read(fd, (char *)buffer + done, bytes - done);

		if (got < 0 && errno != EINTR)
			return -errno;
		if (!got)
			break;
		done += MAX(got, 0);
	}
	return (ssize_t)done;
}

static int read_header(int fd, struct snapshot_request *request, struct file_header *header,
		       size_t *file_bytes)
{
	ssize_t got = read_fully(fd, header, sizeof(*header));

	if (got < 0)
		return refuse(request, (int)got, "%s", strerror((int)-got));
	if (!got)
		return refuse(request, -EBADMSG, "it is empty");
	if (got != sizeof(*header) || !is_our_header(header))
		return refuse(request, -EBADMSG, "it is not a pgbpf snapshot");
	uint32_t format = be32toh(header->user_version);
	size_t page_bytes =
		be16toh(header->page_bytes) == 1 ? 1 << 16 : be16toh(header->page_bytes);

	if (format > SNAPSHOT_FORMAT)
		return refuse(
			request, -ENOTSUP,
			"it has the newer snapshot format %u, and this pgbpf reads up to format %d. Upgrade pgbpf",
			format, SNAPSHOT_FORMAT);
	*file_bytes = page_bytes * be32toh(header->page_count);
	if (!format || *file_bytes < sizeof(*header))
		return refuse(request, -EBADMSG, "it is damaged (in its header)");
	if (*file_bytes > SNAPSHOT_MOST_BYTES)
		return refuse(request, -EFBIG, "it is larger than a snapshot may be (1G)");
	/* Someone may have switched it to a write-ahead log, which a copy in memory cannot have. */
	header->write_version = header->read_version = 1;
	return 0;
}

static int authorize(void *context, int action, const char *first, const char *second,
		     const char *database, const char *view)
{
	(void)context, (void)first, (void)second, (void)database;
	return !view && (action == SQLITE_SELECT || action == SQLITE_READ ||
			 action == SQLITE_PRAGMA || action == SQLITE_FUNCTION)
		       ? SQLITE_OK
		       : SQLITE_DENY;
}

static int out_of_steps(void *checks_left)
{
	return --*(int64_t *)checks_left < 0;
}

static void restrict_database(sqlite3 *db, int64_t *checks_left)
{
	sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	sqlite3_drop_modules(db, NULL);
	sqlite3_limit(db, SQLITE_LIMIT_LENGTH, SNAPSHOT_MOST_LAYOUT_BYTES);
	sqlite3_limit(db, SQLITE_LIMIT_SQL_LENGTH, LONGEST_STATEMENT);
	sqlite3_limit(db, SQLITE_LIMIT_COLUMN, 200);
	sqlite3_limit(db, SQLITE_LIMIT_EXPR_DEPTH, 30);
	sqlite3_limit(db, SQLITE_LIMIT_VDBE_OP, 1000);
	sqlite3_progress_handler(db, STEPS_PER_CHECK, out_of_steps, checks_left);
	sqlite3_exec(db, "PRAGMA cell_size_check=ON; PRAGMA mmap_size=1073741824", NULL, NULL,
		     NULL);
	sqlite3_set_authorizer(db, authorize, NULL);
}

/* Counting its memory takes one lock for all threads. This works only before SQLite's first use. */
static void spare_lock(void)
{
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

static int load_image(unsigned char *image, size_t bytes, struct snapshot_request *request,
		      struct profile *profile)
{
	int64_t checks_left = (int64_t)(bytes * STEPS_PER_BYTE / STEPS_PER_CHECK) + 1;
	sqlite3 *db;
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int result;

	pthread_once(&once, spare_lock);
	if (sqlite3_open_v2(":memory:", &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) ||
	    sqlite3_deserialize(db, "main", image, (int64_t)bytes, (int64_t)bytes,
				SQLITE_DESERIALIZE_READONLY)) {
		result = refuse(request, -EIO, "%s", sqlite3_errmsg(db));
	} else {
		restrict_database(db, &checks_left);
		result = snapshot_load_tables(db, bytes, request, profile);
	}
	sqlite3_close(db);
	return result;
}

int snapshot_read(int fd, struct snapshot_request *request, struct profile **profile)
{
	struct file_header header;
	size_t bytes = sizeof(header);
	int error = read_header(fd, request, &header, &bytes);

	*profile = NULL;
	if (error)
		return error;
	scoped_free unsigned char *image = mem_resize(NULL, bytes, 1);
	ssize_t got =
		read_fully(fd, mempcpy(image, &header, sizeof(header)), bytes - sizeof(header));

	if (got < 0)
		return refuse(request, (int)got, "%s", strerror((int)-got));
	if (sizeof(header) + got < bytes)
		return refuse(request, -EBADMSG, "it is damaged (cut short at %zu of %zu bytes)",
			      sizeof(header) + got, bytes);
	struct profile *loaded = profile_create();
	int result = load_image(image, bytes, request, loaded);

	if (result)
		profile_destroy(loaded);
	else
		*profile = loaded;
	return MIN(result, 0);
}
