#include "symbolize/cache_blobs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <xxhash.h>

#include "util/alloc.h"
#include "util/clock.h"
#include "util/scope.h"
#include "util/table.h"
#include "util/variable.h"

/* Those in use are never pushed out, or blobs would take turns at being made. */
enum {
	MAX_HELD = 48,
	MAX_BYTES_ON_DISK = CACHE_DIR_MAX_BYTES / 4 * 3,
	MAX_BYTES_IN_MEMORY = 12 << 20, /* libc needs 10 */
	MAX_REFUSED = 256,
	PIECE_BYTES = 64 << 10,
};

#define IDLE_LIFE_NS (600 * NS_PER_SECOND)

struct blob {
	struct cache_key key;

	int fd;
	size_t bytes;
	uint64_t used_ns;
};

struct cache_blobs {
	int directory_fd;
	struct table held;    /* checked, and open for reading */
	struct table refused; /* those that lately found no room; they have no fd */
	struct blob fresh;    /* being written, unless its fd is -1 */
	size_t written_bytes;
	bool is_in_cache, is_in_memory;
	XXH3_state_t *checksum;
};

struct cache_blobs *cache_blobs_create(int directory_fd)
{
	return mem_new(struct cache_blobs, .directory_fd = directory_fd, .fresh.fd = -1,
		       .held = TABLE(struct blob, fd), .refused = TABLE(struct blob, fd),
		       .checksum = XXH3_createState());
}

void cache_blobs_destroy(struct cache_blobs *blobs)
{
	table_each(struct blob, blob, &blobs->held)
		close(blob->fd);
	table_clear(&blobs->held);
	table_clear(&blobs->refused);
	fd_drop(&blobs->fresh.fd);
	XXH3_freeState(blobs->checksum);
	free(blobs);
}

struct cache_key cache_blobs_key(struct cache_key binary, const char *name)
{
	binary.blob = str_hash(name, 0) ?: 1;
	return binary;
}

static bool has_room(const struct cache_blobs *blobs, size_t bytes, size_t most_bytes)
{
	table_each(struct blob, blob, &blobs->held)
		bytes += blob->bytes;
	return blobs->checksum && blobs->held.count < MAX_HELD && bytes <= most_bytes;
}

static bool is_intact(struct cache_blobs *blobs, const struct blob *blob)
{
	scoped_free uint8_t *piece = mem_resize(NULL, PIECE_BYTES, 1);
	uint64_t checksum;

	XXH3_64bits_reset_withSeed(blobs->checksum, blob->key.blob);
	for (size_t left = blob->bytes, size; left; left -= size) {
		size = MIN(left, PIECE_BYTES);
		if (read(blob->fd, piece, size) != (ssize_t)size)
			return false;
		XXH3_64bits_update(blobs->checksum, piece, size);
	}
	return read(blob->fd, &checksum, sizeof(checksum)) == sizeof(checksum) &&
	       checksum == XXH3_64bits_digest(blobs->checksum);
}

static void load(struct cache_blobs *blobs, struct cache_key key)
{
	struct blob blob = { .key = key, .fd = cache_dir_open_file(blobs->directory_fd, key) };
	struct stat status;

	if (blob.fd < 0)
		return;
	blob.bytes = fstat(blob.fd, &status) ? SIZE_MAX : status.st_size - sizeof(uint64_t);
	if (blob.bytes <= MAX_BYTES_ON_DISK && has_room(blobs, blob.bytes, MAX_BYTES_ON_DISK) &&
	    is_intact(blobs, &blob))
		table_intern(&blobs->held, &blob);
	else
		close(blob.fd);
}

int cache_blobs_open(struct cache_blobs *blobs, struct cache_key key)
{
	fd_drop(&blobs->fresh.fd);
	if (!table_find(&blobs->held, &key))
		load(blobs, key);
	struct blob *blob = table_find(&blobs->held, &key);
	int fd = blob ? fcntl(blob->fd, F_DUPFD_CLOEXEC, 0) : -1;

	if (fd < 0)
		return blob || table_find(&blobs->refused, &key) ||
				       !has_room(blobs, 1, MAX_BYTES_ON_DISK)
			       ? -ENOSPC
			       : -ENOENT;
	blob->used_ns = now_ns();
	futimens(fd, NULL);
	return fd;
}

/* It has no name, and so goes with this run. */
static int create_temporary(size_t bytes)
{
	scoped_free char *named = variable_text("TMPDIR");
	scoped_fd directory = open(named ?: "/var/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statfs disk;

	if (directory < 0 || fstatfs(directory, &disk) || disk.f_type == TMPFS_MAGIC)
		return -1;
	return cache_dir_create_file(directory, bytes);
}

/* Remembers it for a while, so that no job makes it in vain again. */
static int refuse(struct cache_blobs *blobs, struct cache_key key)
{
	fd_drop(&blobs->fresh.fd);
	if (blobs->refused.count == MAX_REFUSED)
		table_clear(&blobs->refused);
	table_intern(&blobs->refused, &(struct blob){ .key = key, .fd = -1, .used_ns = now_ns() });
	return -ENOSPC;
}

int cache_blobs_begin(struct cache_blobs *blobs, struct cache_key key, size_t bytes)
{
	fd_drop(&blobs->fresh.fd);
	if (!has_room(blobs, bytes, MAX_BYTES_ON_DISK) || table_find(&blobs->held, &key))
		return refuse(blobs, key);
	int fd = cache_dir_create_file(blobs->directory_fd, bytes);

	blobs->is_in_cache = fd >= 0;
	if (blobs->directory_fd < 0 && !cache_dir_is_off())
		fd = create_temporary(bytes);
	blobs->is_in_memory = fd < 0;
	if (fd < 0 && has_room(blobs, bytes, MAX_BYTES_IN_MEMORY))
		fd = memfd_create("pgbpf-cache", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0)
		return refuse(blobs, key);
	blobs->fresh = (struct blob){ key, fd, bytes, now_ns() };
	blobs->written_bytes = 0;
	XXH3_64bits_reset_withSeed(blobs->checksum, key.blob);
	return 0;
}

/* A descriptor through which no worker can change it, or a negative number. */
static int finish(struct cache_blobs *blobs)
{
	uint64_t checksum = XXH3_64bits_digest(blobs->checksum);
	scoped_fd fd = fd_take(&blobs->fresh.fd);

	if (write(fd, &checksum, sizeof(checksum)) != sizeof(checksum))
		return -1;
	if (blobs->is_in_memory)
		return fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK)
			       ? -1
			       : fd_take(&fd);
	if (blobs->is_in_cache) {
		cache_dir_name_file(blobs->directory_fd, blobs->fresh.key, fd);
		cache_dir_prune(blobs->directory_fd, CACHE_DIR_MAX_BYTES);
	}
	scoped_free char *path = str_format("/proc/self/fd/%d", fd);

	return open(path, O_RDONLY | O_CLOEXEC);
}

void cache_blobs_append(struct cache_blobs *blobs, const void *bytes, size_t size)
{
	struct blob blob = blobs->fresh;

	if (blob.fd < 0 || size > blob.bytes - blobs->written_bytes ||
	    write(blob.fd, bytes, size) != (ssize_t)size) {
		if (blob.fd >= 0)
			refuse(blobs, blob.key);
		return;
	}
	XXH3_64bits_update(blobs->checksum, bytes, size);
	blobs->written_bytes += size;
	if (blobs->written_bytes < blob.bytes)
		return;
	blob.fd = finish(blobs);
	if (blob.fd >= 0)
		table_intern(&blobs->held, &blob);
	else
		refuse(blobs, blob.key);
}

static bool close_if_idle(void *record, void *context)
{
	struct blob *blob = record;

	(void)context;
	if (now_ns() - blob->used_ns < IDLE_LIFE_NS)
		return false;
	fd_drop(&blob->fd);
	return true;
}

void cache_blobs_tidy(struct cache_blobs *blobs)
{
	fd_drop(&blobs->fresh.fd);
	table_remove_if(&blobs->held, close_if_idle, NULL);
	table_remove_if(&blobs->refused, close_if_idle, NULL);
}
