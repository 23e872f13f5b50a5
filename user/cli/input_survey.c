#include "cli/input_survey.h"

#include "profile/snapshot.h"
#include "util/file.h"
#include "util/scope.h"
#include "util/work_ahead.h"

enum {
	/* A few snoops say less than the timer's thousands of samples. */
	LEAST_CONTENDED_SAMPLES = 30,
};

struct survey {
	input_list *files;
	uint64_t since_unix_ns, until_unix_ns;
	bool asks_for_pmu;
	struct vote {
		bool is_cast, has_pmu_beside;
		uint64_t contended_samples;
		enum unit unit;
	} * votes; /* one for each file */
};

/* On any thread. A file that fails here is named when it is read in full. */
static void look_at(void *context, size_t index)
{
	const struct survey *survey = context;
	struct input_file *file = &survey->files->items[index];
	struct vote *vote = &survey->votes[index];
	scoped_fd fd = file->in_folder || (survey->asks_for_pmu && strcmp(file->path, "-") != 0)
			       ? file_open_regular(-1, file->path)
			       : -1;
	scoped_profile *profile = NULL;

	if (fd < 0 || snapshot_read_runs(fd, &profile))
		return;
	vec_each(run, &profile->runs) {
		if (!run_is_in_period(run, survey->since_unix_ns, survey->until_unix_ns))
			continue;
		vote->is_cast = true;
		vote->unit = run->unit;
		vote->has_pmu_beside |= run->pmu.source != 0;
		vote->contended_samples += run->pmu.contended_samples;
	}
	file->is_outside_period = !vote->is_cast;
}

/* The first file that has a PMU beside the timer, if the choice is of such samples. */
static const char *find_pmu(const struct survey *survey, struct work_ahead *work,
			    unsigned int choice)
{
	uint64_t contended_samples = 0;
	bool all_have_one = true;
	const char *path = NULL;

	for (size_t i = 0; i < survey->files->count; i++) {
		const struct input_file *file = &survey->files->items[i];
		const struct vote *vote = &survey->votes[i];

		work_ahead_wait(work, i);
		contended_samples += vote->contended_samples;
		all_have_one &= vote->has_pmu_beside || file->is_outside_period ||
				(file->in_folder && !vote->is_cast);
		if (!path && vote->has_pmu_beside)
			path = file->path;
	}
	bool has_contention = contended_samples >= LEAST_CONTENDED_SAMPLES;

	return choice & CHOOSE_PMU || (has_contention && all_have_one) ? path : NULL;
}

static struct input_unit elect(const struct survey *survey, struct work_ahead *work)
{
	const input_list *files = survey->files;
	size_t counts[UNIT_EVENTS + 1] = { 0 };
	struct input_unit best = { 0 };

	for (size_t i = 0; i < files->count && counts[best.unit] <= files->count / 2; i++) {
		if (work)
			work_ahead_wait(work, i);
		enum unit its = survey->votes[i].unit;

		if (!survey->votes[i].is_cast || !files->items[i].in_folder ||
		    its >= ARRAY_SIZE(counts))
			continue;
		counts[its]++;
		if (counts[its] > counts[best.unit] ||
		    (counts[its] == counts[best.unit] && its <= best.unit))
			best = (struct input_unit){ files->items[i].path, its, false };
	}
	return best;
}

struct input_unit input_survey(input_list *files, uint64_t since_unix_ns, uint64_t until_unix_ns,
			       unsigned int choice)
{
	scoped_free struct vote *votes = mem_alloc(files->count, sizeof(*votes));
	struct survey survey = { files, since_unix_ns, until_unix_ns,
				 choice & (CHOOSE_PMU | CHOOSE_SNOOPS), votes };
	struct work_ahead *work = work_ahead_start(files->count, look_at, &survey);
	const char *with_pmu = survey.asks_for_pmu ? find_pmu(&survey, work, choice) : NULL;
	struct input_unit found = with_pmu ? (struct input_unit){ with_pmu, UNIT_ACCESSES, true }
					   : elect(&survey, survey.asks_for_pmu ? NULL : work);

	work_ahead_stop(work);
	return found;
}
