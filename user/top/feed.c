#include "top/feed.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "util/background.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/units.h"

/* Naming may hang, as on a dead network file system. Memory must stay bounded all the same. */
#define LONGEST_WAIT_NS (300 * NS_PER_SECOND)

enum {
	RETRIES_IN_INTERVAL = 8
};

struct feed {
	const struct feed_options *options;
	struct collector *collector;
	struct background *sampling, *naming;
	int news_fd, stop_fd;
	struct tally *unnamed;	     /* the naming thread's, while that is busy */
	struct step_history history; /* likewise, and the next two */
	struct table surveyed;	     /* processes, in the last `surveyed_ns` */
	uint64_t surveyed_ns;
	_Atomic int error;

	pthread_mutex_t lock; /* of the next */
	struct window window;
};

static void name_interval(void *context)
{
	struct feed *feed = context;
	uint64_t least_ns = feed->options->window_ns - feed->options->interval_ns / 2;
	uint64_t duration_ns = tally_run(feed->unnamed)->duration_ns;

	/* Surveys are dear, and only a snapshot needs them: one in each window will do. */
	feed->surveyed_ns += duration_ns;
	if (feed->surveyed_ns >= least_ns) {
		table_clear(&feed->surveyed);
		feed->surveyed_ns = 0;
	}
	tally_survey_only_new(feed->unnamed, &feed->surveyed);
	tally_use_history(feed->unnamed, &feed->history);
	struct profile *profile = tally_name(feed->unnamed, collector_symbolizer(feed->collector));

	collector_add_own_cost(feed->collector, profile->runs.items);
	tally_destroy(feed->unnamed);
	pthread_mutex_lock(&feed->lock);
	window_slide(&feed->window, profile, least_ns);
	pthread_mutex_unlock(&feed->lock);
	eventfd_write(feed->news_fd, 1);
	malloc_trim(0);
}

/* False if it was stopped, or failed. */
static bool sample_until(struct feed *feed, uint64_t end_ns)
{
	struct pollfd waits[] = { { collector_fd(feed->collector), POLLIN, 0 },
				  { feed->stop_fd, POLLIN, 0 } };

	for (uint64_t now; (now = now_ns()) < end_ns;) {
		poll(waits, ARRAY_SIZE(waits),
		     MIN(collector_timeout_ms(feed->collector),
			 (int)howmany(end_ns - now, NS_PER_MS)));
		if (now_ns() < end_ns)
			feed->error = collector_service(feed->collector);
		if (feed->error || waits[1].revents)
			return false;
	}
	return true;
}

static void cut(struct feed *feed)
{
	struct tally *tally;

	feed->error = collector_cut(feed->collector, &tally);
	if (feed->error)
		return;
	if (background_is_busy(feed->naming)) {
		log_warning("dropping %s of samples: earlier ones are still being named.",
			    format_duration(tally_run(tally)->duration_ns).text);
		tally_destroy(tally);
		return;
	}
	feed->unnamed = tally;
	background_start(feed->naming);
}

/* While naming is busy the interval just grows, so a large binary costs no sample. */
static void sample(void *context)
{
	struct feed *feed = context;
	uint64_t interval_ns = feed->options->interval_ns, cut_ns = now_ns();
	uint64_t due_ns = cut_ns + interval_ns / 2; /* the screen is empty until then */

	for (bool is_last = false; !is_last && !feed->error && sample_until(feed, due_ns);) {
		is_last = collector_targets_gone(feed->collector);
		if (is_last)
			collector_stop(feed->collector);
		background_finish(feed->naming, is_last);
		due_ns = now_ns() + interval_ns / RETRIES_IN_INTERVAL;
		if (!background_is_busy(feed->naming) || now_ns() - cut_ns > LONGEST_WAIT_NS) {
			cut_ns = now_ns();
			due_ns = cut_ns + interval_ns;
			cut(feed);
		}
	}
	if (!feed->error)
		background_finish(feed->naming, true);
}

int feed_start(const struct feed_options *options, struct feed **result)
{
	struct feed *feed =
		mem_new(struct feed, .options = options, .surveyed = TABLE_SET(uint64_t),
			.news_fd = eventfd(0, EFD_CLOEXEC), .stop_fd = eventfd(0, EFD_CLOEXEC),
			.lock = PTHREAD_MUTEX_INITIALIZER);
	int error = feed->news_fd < 0 || feed->stop_fd < 0
			    ? fail(-errno, "cannot create an event descriptor: %m.")
			    : collector_start(&options->collector, &feed->collector);

	error = error ?: background_create(name_interval, feed, &feed->naming);
	error = error ?: background_create(sample, feed, &feed->sampling);
	if (error) {
		feed_stop(feed);
		return error;
	}
	background_start(feed->sampling);
	*result = feed;
	return 0;
}

int feed_stop(struct feed *feed)
{
	if (feed->sampling) {
		/* So long ago that the time for bare names has passed too. */
		symbolizer_set_deadline(collector_symbolizer(feed->collector), 1);
		eventfd_write(feed->stop_fd, 1);
	}
	background_destroy(feed->sampling);
	background_destroy(feed->naming);
	int error = feed->error;

	collector_destroy(feed->collector);
	step_history_clear(&feed->history);
	table_clear(&feed->surveyed);
	window_clear(&feed->window);
	fd_drop(&feed->news_fd);
	fd_drop(&feed->stop_fd);
	free(feed);
	return error;
}

int feed_news_fd(const struct feed *feed)
{
	return feed->news_fd;
}

int feed_end_fd(const struct feed *feed)
{
	return background_fd(feed->sampling);
}

bool feed_has_failed(const struct feed *feed)
{
	return feed->error;
}

struct window feed_window(struct feed *feed)
{
	pthread_mutex_lock(&feed->lock);
	struct window copy = window_copy(&feed->window);

	pthread_mutex_unlock(&feed->lock);
	return copy;
}
