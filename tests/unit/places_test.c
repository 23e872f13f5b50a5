/* The search for debug files when descriptors run out, and the files offered to libdw. */
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "debuginfo/split_file.h"
#include "symbolize/download_servers.h"
#include "symbolize/places.h"
#include "util/scope.h"

#define SELF "/proc/self/exe"

static void limit_descriptors(rlim_t most)
{
	struct rlimit limit;

	assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
	limit.rlim_cur = most ?: limit.rlim_max;
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

static void assert_opened(int fd)
{
	assert_true(fd >= 0);
	close(fd);
}

static void a_lack_of_descriptors_is_not_taken_for_a_missing_file(void **state)
{
	const struct asker asker = { .root_fd = -1, .owner = geteuid(), .is_kernel = true };
	scoped_free char *self = realpath(SELF, NULL);

	(void)state;
	limit_descriptors(STDERR_FILENO + 1);
	struct places *places = places_create(
		&(struct symbolizer_options){ (const char *[]){ self }, .debug_dir_count = 1 }, -1);
	int errors[] = { places_open(places, &asker, PLACE_ROOT, 0, self),
			 places_open(places, &asker, PLACE_DEBUG_DIR, 1, "any"),
			 places_open(places, &asker, PLACE_LISTED, 0, ""),
			 places_open(places, &asker, PLACE_MODULE_FILE, 0, "any"),
			 places_ask_symbols(places, "?_stext\n") ? 0 : -errno };

	limit_descriptors(0);
	for (size_t i = 0; i < sizeof(errors) / sizeof(*errors); i++)
		assert_int_equal(errors[i], -EMFILE);
	assert_opened(places_open(places, &asker, PLACE_ROOT, 0, self));
	assert_opened(places_open(places, &asker, PLACE_LISTED, 0, ""));
	assert_int_equal(places_open(places, &asker, PLACE_LISTED, 1, ""), -ERANGE);
	places_destroy(places);
}

static void offer_self(enum split_kind kind)
{
	assert_int_equal(split_file_offer(kind, elf_file_open(open(SELF, O_RDONLY | O_CLOEXEC))),
			 0);
}

static void an_offer_answers_only_to_its_own_kind_of_name(void **state)
{
	(void)state;
	offer_self(SPLIT_UNIT);
	assert_int_equal(split_file_open("/proc/self/fd/7.dwp"), -ENOENT);
	assert_opened(split_file_open("/proc/self/fd/unit.dwo"));
	assert_true(split_file_withdraw(SPLIT_UNIT));

	offer_self(SPLIT_PACKAGE);
	assert_int_equal(split_file_open("/build.dwp/unit.dwo"), -ENOENT);
	assert_false(split_file_withdraw(SPLIT_PACKAGE));
	assert_int_equal(split_file_open("/proc/self/fd/7.dwp"), -ENOENT);
}

static const char *server_for(const char *release)
{
	char root[] = "/tmp/pgbpf-root-XXXXXX";
	scoped_fd root_fd = open(mkdtemp(root), O_PATH | O_CLOEXEC);

	assert_int_equal(mkdirat(root_fd, "etc", 0700), 0);
	scoped_fd fd = openat(root_fd, "etc/os-release", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	dprintf(fd, "%s", release);
	const char *url = debuginfod_of_distribution(root_fd);

	unlinkat(root_fd, "etc/os-release", 0);
	unlinkat(root_fd, "etc", AT_REMOVEDIR);
	rmdir(root);
	return url;
}

static void a_root_chooses_only_among_the_known_servers(void **state)
{
	(void)state;
	assert_non_null(strstr(server_for("ID_LIKE=debian\nID=ubuntu\n"), ".ubuntu."));
	assert_non_null(strstr(server_for("ID=\"centos\"\n"), ".centos."));
	assert_null(server_for("ID=mint\nVARIANT_ID=debian\nDEBUGINFOD_URLS=http://127.0.0.1\n"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_root_chooses_only_among_the_known_servers),
		cmocka_unit_test(a_lack_of_descriptors_is_not_taken_for_a_missing_file),
		cmocka_unit_test(an_offer_answers_only_to_its_own_kind_of_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
