#include "cli/input_survey.h"

#include "profile/snapshot.h"
#include "util/file.h"
#include "util/scope.h"
#include "util/work_ahead.h"

struct survey {
	input_list *files;
	uint64_t since_unix_ns, until_unix_ns;
	struct vote {
		bool is_cast;
		enum unit unit;
	} * votes; /* one for each file */
};

/* On any thread. A file that fails here is named when it is read in full. */
static void look_at(void *context, size_t index)
{
	const struct survey *survey = context;
	struct input_file *file = &survey->files->items[index];
	struct vote *vote = &survey->votes[index];
	scoped_fd fd = file->in_folder ? file_open_regular(-1, file->path) : -1;
	scoped_profile *profile = NULL;

	if (fd < 0 || snapshot_read_runs(fd, &profile))
		return;
	vec_each(run, &profile->runs)
		if (run_is_in_period(run, survey->since_unix_ns, survey->until_unix_ns))
			*vote = (struct vote){ true, run->unit };
	file->is_outside_period = !vote->is_cast;
}

const char *input_survey(input_list *files, uint64_t since_unix_ns, uint64_t until_unix_ns,
			 enum unit *unit)
{
	scoped_free struct vote *votes = mem_alloc(files->count, sizeof(*votes));
	struct survey survey = { files, since_unix_ns, until_unix_ns, votes };
	struct work_ahead *work = work_ahead_start(files->count, look_at, &survey);
	size_t counts[UNIT_FAULTS + 1] = { 0 };
	const char *path = NULL;

	*unit = 0;
	for (size_t i = 0; i < files->count && counts[*unit] <= files->count / 2; i++) {
		work_ahead_wait(work, i);
		enum unit its = votes[i].unit;

		if (!votes[i].is_cast || its >= ARRAY_SIZE(counts))
			continue;
		counts[its]++;
		if (counts[its] > counts[*unit] || (counts[its] == counts[*unit] && its <= *unit)) {
			*unit = its;
			path = files->items[i].path;
		}
	}
	work_ahead_stop(work);
	return path;
}
