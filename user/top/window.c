#include "top/window.h"

#include <sys/stat.h>

#include "host/calibration.h"
#include "profile/merge.h"
#include "profile/pmu.h"
#include "profile/snapshot.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/staged_file.h"

static const struct profile_run *run_of(const struct interval *interval)
{
	return interval->profile->runs.items;
}

static void release(struct interval *interval)
{
	if (--interval->holders)
		return;
	profile_destroy(interval->profile);
	free(interval);
}

void window_slide(struct window *window, struct profile *profile, uint64_t least_ns)
{
	vec_push(&window->intervals, mem_new(struct interval, profile, 1));
	struct interval **intervals = window->intervals.items;
	size_t first = window->intervals.count - 1;

	for (uint64_t kept_ns = 0;
	     first && (kept_ns += run_of(intervals[first])->duration_ns) < least_ns;)
		first--;
	for (size_t i = 0; i < first; i++)
		release(intervals[i]);
	window->intervals.count -= first;
	memmove(intervals, intervals + first, window->intervals.count * sizeof(struct interval *));
}

struct window window_copy(const struct window *window)
{
	struct window copy = { 0 };

	vec_each(interval, &window->intervals) {
		(*interval)->holders++;
		vec_push(&copy.intervals, *interval);
	}
	return copy;
}

void window_clear(struct window *window)
{
	vec_each(interval, &window->intervals)
		release(*interval);
	vec_free(&window->intervals);
}

static struct profile *merged(const struct window *window)
{
	struct profile *whole = profile_create();

	vec_each(interval, &window->intervals)
		profile_merge(whole, (*interval)->profile, PART_ALL, NULL);
	return whole;
}

struct query *window_query(const struct window *window, struct key_list keys,
			   const struct filter *where)
{
	struct query *query = query_create(keys, where);

	if (filter_parts(where) & CHOOSE_STORES) {
		scoped_profile *copy = merged(window);

		profile_choose_samples(copy, CHOOSE_STORES);
		query_add(query, copy);
	} else {
		vec_each(interval, &window->intervals)
			query_add(query, (*interval)->profile);
	}
	return query;
}

static char *unused_path(const char *directory, uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_SECOND);
	struct stat status;
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &(struct tm){ 0 }));
	char *path = str_format("%s/top-%s" SNAPSHOT_SUFFIX, directory, stamp);

	for (unsigned int copy = 2; !lstat(path, &status); copy++) {
		free(path);
		path = str_format("%s/top-%s-%u" SNAPSHOT_SUFFIX, directory, stamp, copy);
	}
	return path;
}

void window_save(const struct window *window, const char *directory)
{
	if (!window->intervals.count) {
		log_note("there is nothing to save yet.");
		return;
	}
	const struct profile_run *last = run_of(*vec_last(&window->intervals));
	scoped_free char *path = unused_path(directory, last->start_unix_ns + last->duration_ns);
	scoped_profile *whole = merged(window);
	scoped_staged_file file = { 0 };

	calibration_add_to(whole);
	if (staged_file_open(&file, path))
		return;
	file.is_new = true;
	if (!snapshot_write(whole, file.stream) && !staged_file_commit(&file))
		log_note("saved %s", path);
}
