#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/vfs.h>

#include <cmocka.h>

#include "symbolize/cache.h"
#include "symbolize/cache_dir.h"
#include "util/scope.h"

static struct cache_key key_of(uint64_t number)
{
	return (struct cache_key){ .file = number };
}

static void offer(struct cache_blobs *blobs, uint64_t key)
{
	assert_int_equal(cache_blobs_begin(blobs, key_of(key), 6), 0);
	cache_blobs_append(blobs, "abc", 3);
	cache_blobs_append(blobs, "def", 3);
}

static bool has_blob(struct cache_blobs *blobs, uint64_t key)
{
	scoped_fd fd = cache_blobs_open(blobs, key_of(key));
	char text[7] = "";

	if (fd < 0)
		return false;
	assert_int_equal(pread(fd, text, 6, 0), 6);
	assert_string_equal(text, "abcdef");
	assert_int_equal(pwrite(fd, "x", 1, 0), -1);
	return true;
}

static void a_blob_outlasts_its_run_unless_it_is_damaged(void **state)
{
	char path[] = "/tmp/pgbpf-cache-test-XXXXXX";
	scoped_fd directory = open(mkdtemp(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct cache_blobs *blobs = cache_blobs_create(directory);

	(void)state;
	offer(blobs, 1);
	offer(blobs, 2);
	cache_blobs_destroy(blobs);
	scoped_fd second = openat(directory, "sites-0-2-0-0-0", O_WRONLY | O_CLOEXEC);

	assert_int_equal(write(second, "A", 1), 1);
	blobs = cache_blobs_create(directory);
	assert_true(has_blob(blobs, 1));
	assert_false(has_blob(blobs, 2));
	cache_blobs_destroy(blobs);
	cache_dir_prune(directory, 0);
	assert_int_equal(rmdir(path), 0);
}

static void with_no_folder_a_few_whole_blobs_stay_in_memory(void **state)
{
	struct cache_blobs *blobs = cache_blobs_create(-1);

	(void)state;
	offer(blobs, 3);
	assert_true(has_blob(blobs, 3));
	setenv("TMPDIR", "/proc", 1);
	offer(blobs, 1);
	assert_true(has_blob(blobs, 1));
	assert_int_equal(cache_blobs_begin(blobs, key_of(2), 16 << 20), -ENOSPC);
	assert_int_equal(cache_blobs_open(blobs, key_of(2)), -ENOSPC);
	assert_int_equal(cache_blobs_open(blobs, key_of(4)), -ENOENT);
	for (size_t sent = 5; sent <= 7; sent += 2) {
		assert_int_equal(cache_blobs_begin(blobs, key_of(2), 6), 0);
		cache_blobs_append(blobs, "abcdefg", sent);
		assert_false(has_blob(blobs, 2));
	}
	cache_blobs_destroy(blobs);
}

static void a_cache_that_is_off_writes_to_no_disk(void **state)
{
	struct cache_blobs *blobs = cache_blobs_create(-1);
	struct statfs system;

	(void)state;
	unsetenv("TMPDIR");
	setenv("PGBPF_NO_CACHE", "1", 1);
	offer(blobs, 1);
	scoped_fd fd = cache_blobs_open(blobs, key_of(1));

	assert_int_equal(fstatfs(fd, &system), 0);
	assert_int_equal(system.f_type, TMPFS_MAGIC);
	assert_int_equal(cache_blobs_begin(blobs, key_of(2), 16 << 20), -ENOSPC);
	cache_blobs_destroy(blobs);
}

static void no_file_takes_the_last_of_a_disk(void **state)
{
	scoped_fd directory = open("/tmp", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	scoped_fd small = cache_dir_create_file(directory, 1);
	struct statfs disk;

	(void)state;
	assert_true(small >= 0);
	assert_int_equal(fstatfs(directory, &disk), 0);
	assert_int_equal(
		cache_dir_create_file(directory, disk.f_bavail * disk.f_frsize - (1 << 20)), -1);
}

/* Each hash is taken to collide, as one can be made to. */
static void neither_a_path_nor_a_name_leads_to_the_files_of_another_binary(void **state)
{
	char path[] = "/tmp/pgbpf-cache-test-XXXXXX";
	scoped_fd directory = open(mkdtemp(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct cache_blobs *blobs = cache_blobs_create(directory);

	(void)state;
	setenv("PGBPF_NO_CACHE", "1", 1);
	struct cache *cache = cache_create();
	struct cache_key mine = cache_key(cache, &(struct code_file){ .fd = -1, .path = "/a" }, 1),
			 moved = cache_key(cache, &(struct code_file){ .fd = -1, .path = "/b" }, 1),
			 blob = cache_blobs_key(mine, "sections");

	assert_memory_equal(&mine, &moved, offsetof(struct cache_key, path));
	assert_memory_equal(&mine, &blob, offsetof(struct cache_key, blob));
	assert_int_not_equal(blob.blob, mine.blob);
	cache_put(cache, mine, cache_entry_create(), true);
	assert_int_equal(cache_blobs_begin(blobs, blob, 1), 0);
	cache_blobs_append(blobs, "a", 1);
	mine.client = blob.client = 2;
	assert_null(cache_take(cache, mine));
	assert_int_equal(cache_blobs_open(blobs, blob), -ENOENT);
	cache_destroy(cache);
	cache_blobs_destroy(blobs);
	cache_dir_prune(directory, 0);
	assert_int_equal(rmdir(path), 0);
}

/* Returns whether it was in the cache. */
static bool use(struct cache *cache, uint64_t key, uint64_t site_count)
{
	struct cache_entry *cached = cache_take(cache, key_of(key));
	bool was_there = cached;

	cached = cached ?: cache_entry_create();
	cached->came_back = true;
	for (uint64_t i = 0; !was_there && i < site_count; i++)
		site_map_add(&cached->map, &(struct profile_site){ .offset = i });
	cache_put(cache, key_of(key), cached, true);
	return was_there;
}

static void binaries_that_do_not_all_fit_do_not_push_each_other_out(void **state)
{
	size_t hits = 0;

	(void)state;
	setenv("PGBPF_NO_CACHE", "1", 1);
	struct cache *cache = cache_create();

	for (uint64_t turn = 0; turn < 10; turn++)
		hits += use(cache, turn % 5, 240000 + turn % 5);
	assert_int_equal(hits, 4);
	cache_destroy(cache);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_blob_outlasts_its_run_unless_it_is_damaged),
		cmocka_unit_test(with_no_folder_a_few_whole_blobs_stay_in_memory),
		cmocka_unit_test(a_cache_that_is_off_writes_to_no_disk),
		cmocka_unit_test(no_file_takes_the_last_of_a_disk),
		cmocka_unit_test(neither_a_path_nor_a_name_leads_to_the_files_of_another_binary),
		cmocka_unit_test(binaries_that_do_not_all_fit_do_not_push_each_other_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
