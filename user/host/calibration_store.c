/* The calibration lasts in a small JSON file, which names the machine that it is true of. */
#include <string.h>
#include <sys/stat.h>

#include "collect/machine.h"
#include "host/calibration.h"
#include "output/json.h"
#include "symbolize/cache_dir.h"
#include "util/file.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/staged_file.h"

#define FILE_NAME "pgbpf-calibration.json"
#define SYSTEM_PATH CACHE_DIR_SYSTEM_HOME "/" FILE_NAME
#define POINT_FORMAT "{sI sI sI sI sI}"

enum {
	MOST_FILE_BYTES = 16384
};

char *calibration_path(void)
{
	scoped_free char *home = cache_dir_named_home() ?: cache_dir_default_home();

	return str_format("%s/" FILE_NAME, home);
}

json_t *calibration_json(const struct calibration *calibration)
{
	scoped_profile *here = profile_create();
	json_t *points = json_array();
	struct profile_run run = { 0 };

	machine_describe(here, &run, NULL);
	for (const struct profile_calibration *point = calibration->points;
	     point < calibration->points + calibration->count; point++)
		json_array_append_new(points,
				      json_pack(POINT_FORMAT, "footprint_bytes",
						(json_int_t)point->footprint_bytes, "chase_base_ps",
						(json_int_t)point->chase_base_ps, "chase_huge_ps",
						(json_int_t)point->chase_huge_ps, "gather_base_ps",
						(json_int_t)point->gather_base_ps, "gather_huge_ps",
						(json_int_t)point->gather_huge_ps));
	return json_pack("{si so so so so}", "schema", 1, "host",
			 json_name(profile_text(here, run.host)), "cpu_model",
			 json_name(profile_text(here, run.cpu_model)), "memory_bytes",
			 json_count(calibration->memory_bytes), "points", points);
}

int calibration_open(struct staged_file *file)
{
	scoped_free char *path = calibration_path(), *directory = str_copy(path);
	int error;

	*strrchr(directory, '/') = '\0';
	mkdir(directory, 0700);
	error = staged_file_open(file, path);
	file->mode = 0644;	 /* `advise` needs no root */
	file->stays_ours = true; /* a cache of root's, which root believes */
	return error;
}

int calibration_save(const struct calibration *calibration, struct staged_file *file)
{
	json_print(calibration_json(calibration), file->stream);
	return staged_file_commit(file);
}

static bool parse_point(json_t *object, struct profile_calibration *point)
{
	json_int_t bytes, times[4];

	if (json_unpack(object, POINT_FORMAT, "footprint_bytes", &bytes, "chase_base_ps", &times[0],
			"chase_huge_ps", &times[1], "gather_base_ps", &times[2], "gather_huge_ps",
			&times[3]))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		if (times[i] <= 0 || times[i] > UINT32_MAX)
			return false;
	*point = (struct profile_calibration){
		.footprint_bytes = bytes, times[0], times[1], times[2], times[3]
	};
	return bytes > 0;
}

static bool parse_points(json_t *points, struct calibration *calibration)
{
	calibration->count = json_array_size(points);
	for (size_t i = 0; i < calibration->count; i++)
		if (i == CALIBRATION_POINTS ||
		    !parse_point(json_array_get(points, i), &calibration->points[i]))
			return false;
	return calibration->count;
}

/* A home directory may be shared, and a disk image may move to another processor. */
static bool read_file(const char *path, const struct profile *here, struct calibration *calibration)
{
	scoped_fd fd = file_open_regular(-1, path);
	char text[MOST_FILE_BYTES];
	ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof(text));
	json_auto_t *document = length < 0 ? NULL : json_loadb(text, length, 0, NULL);

	if (length < 0)
		return false;
	if (!parse_points(json_object_get(document, "points"), calibration)) {
		log_warning(
			"ignoring %s, which is damaged. `pgbpf doctor --calibrate` makes it anew.",
			path);
		return false;
	}
	return same_text(json_string_value(json_object_get(document, "host")),
			 profile_text(here, here->runs.items->host)) &&
	       same_text(json_string_value(json_object_get(document, "cpu_model")),
			 profile_text(here, here->runs.items->cpu_model));
}

static bool load(const struct profile *here, struct calibration *calibration)
{
	scoped_free char *path = calibration_path(), *named_home = cache_dir_named_home();

	return read_file(path, here, calibration) ||
	       (!named_home && strcmp(path, SYSTEM_PATH) != 0 &&
		read_file(SYSTEM_PATH, here, calibration));
}

static bool ran_here(const struct profile *profile, const struct profile_run *run,
		     const struct profile *here)
{
	const struct profile_run *now = here->runs.items;

	return same_text(profile_text(profile, run->cpu_model),
			 profile_text(here, now->cpu_model)) &&
	       (same_text(profile_text(profile, run->host), profile_text(here, now->host)) ||
		same_text(profile_text(profile, run->boot_id), profile_text(here, now->boot_id)));
}

static bool is_of_run(void *record, void *context)
{
	const struct profile_calibration *point = record;
	const struct profile_run *run = context;

	return point->host == run->host && point->cpu_model == run->cpu_model;
}

static void replace_points(struct profile *profile, struct profile_run *run,
			   const struct calibration *calibration)
{
	table_remove_if(&profile->calibrations, is_of_run, run);
	for (size_t i = 0; i < calibration->count; i++) {
		struct profile_calibration point = calibration->points[i];

		point.host = run->host;
		point.cpu_model = run->cpu_model;
		table_intern(&profile->calibrations, &point);
	}
}

void calibration_add_to(struct profile *profile)
{
	scoped_profile *here = profile_create();
	struct calibration calibration;

	vec_push(&here->runs, { 0 });
	machine_describe(here, here->runs.items, NULL);
	if (!load(here, &calibration))
		return;
	vec_each(run, &profile->runs)
		if (ran_here(profile, run, here))
			replace_points(profile, run, &calibration);
}
