/*
 * Opens an untrusted snapshot. SQLite gets a copy in memory, so it never looks for a journal beside
 * the file, and it may do nothing but read plain tables.
 */
#include <endian.h>
#include <errno.h>
#include <libdeflate.h>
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
	LONGEST_STATEMENT = 1 << 15,
	DEFLATE_BEST_RATIO = 1032,
};

/* Some or all of a file. */
struct image {
	unsigned char *bytes;
	size_t size;
};

static void image_drop(struct image *image)
{
	free(image->bytes);
}

__attribute__((format(printf, 3, 4))) static int refuse(struct snapshot_request *request, int error,
							const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(request->problem, sizeof(request->problem), format, arguments);
	va_end(arguments);
	return error;
}

static int refuse_size(struct snapshot_request *request)
{
	return refuse(request, -EFBIG, "it is larger than a snapshot may be (1G)");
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

/* Reads on until the image has `wanted` bytes, or the file ends. */
static int read_up_to(int fd, size_t wanted, struct image *image, struct snapshot_request *request)
{
	image->bytes = mem_resize(image->bytes, wanted, 1);
	while (image->size < wanted) {
		ssize_t got = read(fd, image->bytes + image->size, wanted - image->size);

		if (got < 0 && errno != EINTR)
			return refuse(request, -errno, "%s", strerror(errno));
		if (!got)
			break;
		image->size += MAX(got, 0);
	}
	return 0;
}

/* Reads the rest of a gzip file, and puts what it holds in its place. */
static int read_gzip(int fd, struct image *image, struct snapshot_request *request)
{
	uint32_t size; /* ends the file */

	for (size_t wanted = image->size; image->size == wanted;) {
		if (wanted >= SNAPSHOT_MOST_BYTES)
			return refuse_size(request);
		wanted = MIN(wanted * 4, SNAPSHOT_MOST_BYTES);
		int error = read_up_to(fd, wanted, image, request);

		if (error)
			return error;
	}
	memcpy(&size, image->bytes + image->size - sizeof(size), sizeof(size));
	size = le32toh(size);
	scoped(image_drop) struct image packed = *image;
	size_t room = MIN(MIN(size, packed.size * DEFLATE_BEST_RATIO), SNAPSHOT_MOST_BYTES), used;
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();

	if (!inflater)
		mem_exhausted();
	*image = (struct image){ mem_resize(NULL, room + sizeof(struct file_header), 1), 0 };
	enum libdeflate_result result = libdeflate_gzip_decompress_ex(
		inflater, packed.bytes, packed.size, image->bytes, room, &used, &image->size);

	libdeflate_free_decompressor(inflater);
	if (result == LIBDEFLATE_INSUFFICIENT_SPACE && room == SNAPSHOT_MOST_BYTES)
		return refuse_size(request);
	if (result || used != packed.size)
		return refuse(
			request, -EBADMSG,
			"its gzip data is damaged, cut short or in several parts. Try gunzip");
	return 0;
}

static int check_header(struct file_header *header, size_t got, struct snapshot_request *request,
			size_t *file_bytes)
{
	static const char *const packers[][2] = { { "\3757zXZ", "xz" },
						  { "\x28\xb5\x2f\xfd", "zstd" },
						  { "BZh", "bzip2" },
						  { "PK\3\4", "zip" } };

	if (!got)
		return refuse(request, -EBADMSG, "it is empty");
	for (size_t i = 0; i < ARRAY_SIZE(packers); i++)
		if (starts_with(header->magic, packers[i][0]))
			return refuse(request, -EBADMSG,
				      "it is compressed with %s, and only gzip is read. Unpack it",
				      packers[i][1]);
	if (got < sizeof(*header) || !is_our_header(header))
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
		return refuse_size(request);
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

/* 0 if it is loaded, 1 if only its runs are since it lies outside the period, or -errno. */
static int load_file(int fd, struct snapshot_request *request, struct profile *profile)
{
	scoped(image_drop) struct image image = { 0 };
	struct file_header header = { 0 };
	size_t bytes = 0;
	int error = read_up_to(fd, sizeof(header), &image, request);
	bool is_gzip = image.size > 4 && memcmp(image.bytes, "\x1f\x8b", 2) == 0;

	if (!error && is_gzip)
		error = read_gzip(fd, &image, request);
	if (error)
		return error;
	memcpy(&header, image.bytes, MIN(image.size, sizeof(header)));
	if (is_gzip && !is_our_header(&header))
		return refuse(
			request, -EBADMSG,
			"it is compressed, and holds no pgbpf snapshot. If it is a perf recording, unpack it");
	error = check_header(&header, image.size, request, &bytes);
	if (!error && !is_gzip)
		error = read_up_to(fd, bytes, &image, request);
	if (error)
		return error;
	if (image.size < bytes)
		return refuse(request, -EBADMSG, "it is damaged (cut short at %zu of %zu bytes)",
			      image.size, bytes);
	memcpy(image.bytes, &header, sizeof(header));
	return load_image(image.bytes, bytes, request, profile);
}

int snapshot_read(int fd, struct snapshot_request *request, struct profile **profile)
{
	struct profile *loaded = profile_create();
	int result = load_file(fd, request, loaded);

	vec_each(run, &loaded->runs)
		run->is_continuation = run != loaded->runs.items;
	if (result)
		profile_destroy(loaded);
	*profile = result ? NULL : loaded;
	return MIN(result, 0);
}

int snapshot_read_runs(int fd, struct profile **profile)
{
	/* No run lies in this period, so loading stops after the runs. */
	struct snapshot_request request = { .since_unix_ns = 1, .until_unix_ns = 1 };
	struct profile *loaded = profile_create();
	int result = load_file(fd, &request, loaded);

	if (result < 0)
		profile_destroy(loaded);
	*profile = result < 0 ? NULL : loaded;
	return MIN(result, 0);
}
