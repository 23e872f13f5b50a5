/* Plans events for a machine of tests/fixtures/sysfs. Tests run from the project's root. */
#pragma once

#include <ftw.h>
#include <string.h>
#include <sys/stat.h>

#include "source/hardware.h"
#include "util/scope.h"

static inline void write_fixture_line(const char *root, char *line)
{
	scoped_free char *path =
		str_format("%s/bus/event_source/devices/%s", root, strsep(&line, " "));

	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	scoped_file *file = fopen(path, "w");

	assert_non_null(file);
	fputs(line, file);
}

static inline int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
			       int kind __attribute__((unused)),
			       struct FTW *place __attribute__((unused)))
{
	return remove(path);
}

static inline int plan_on(struct machine machine, const char *fixture,
			  struct source_request request, struct event_plan *plan)
{
	char root[] = "/tmp/pgbpf-sysfs-XXXXXX", line[256];
	scoped_free char *path = str_format("tests/fixtures/sysfs/%s.txt", fixture);
	scoped_file *listing = fopen(path, "r");

	machine.sysfs = mkdtemp(root);
	assert_non_null(listing);
	while (fgets(line, sizeof(line), listing))
		write_fixture_line(root, line);
	int error = plan_hardware_events(&machine, request.source, &request, plan);

	nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	return error;
}

static inline int plan_for(const char *fixture, struct source_request request, bool page_sizes,
			   struct event_plan *plan)
{
	return plan_on((struct machine){ .accepts_page_sizes = page_sizes }, fixture, request,
		       plan);
}
