#include "collect/surveyor.h"

#include "util/background.h"
#include "util/clock.h"

static void run_survey(void *survey)
{
	survey_run(survey);
}

int surveyor_start(struct surveyor *surveyor)
{
	surveyor->start_ns = now_ns();
	return background_create(run_survey, &surveyor->survey, &surveyor->thread);
}

void surveyor_deinit(struct surveyor *surveyor)
{
	background_destroy(surveyor->thread);
	survey_clear(&surveyor->survey);
}

/* Returns whether it could begin another. */
static bool take_survey(struct surveyor *surveyor, struct tally *tally, bool waits)
{
	if (!surveyor->thread || surveyor->is_retired)
		return false;
	if (background_finish(surveyor->thread, waits)) {
		tally_add_survey(tally, &surveyor->survey);
		survey_clear(&surveyor->survey);
	}
	return !background_is_busy(surveyor->thread);
}

void surveyor_service(struct surveyor *surveyor, struct tally *tally)
{
	uint64_t now = now_ns();

	if (!take_survey(surveyor, tally, false) || now < surveyor->next_ns)
		return;
	surveyor->survey = tally_plan_survey(tally, true);
	background_start(surveyor->thread);
	surveyor->next_ns = now + (now - surveyor->start_ns) * 3 / 4;
}

void surveyor_retire(struct surveyor *surveyor, struct tally *tally, bool waits)
{
	take_survey(surveyor, tally, waits);
	surveyor->is_retired = true;
}
