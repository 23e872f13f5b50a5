#include "agent/publisher.h"

#include <libgen.h>

#include "agent/light_services.h"
#include "agent/memory_watch.h"
#include "host/calibration.h"
#include "profile/merge.h"
#include "util/background.h"
#include "util/scope.h"
#include "util/staged_file.h"

struct publisher {
	const struct publisher_options *options;
	struct collector *collector;
	struct background *thread;
	struct slice *slice;

	struct store *store;
	struct metrics *metrics;
	struct memory_watch *memory;
	struct light_services light;
	struct interval_counts counts;
	struct profile *earlier_slices; /* of this interval */
};

/* node_exporter, which reads it, runs as another user. */
static void write_textfile(const char *path, struct document metrics)
{
	struct staged_file file;

	if (staged_file_open(&file, path))
		return;
	file.mode = 0644;
	fwrite(metrics.bytes, 1, metrics.size, file.stream);
	staged_file_commit(&file);
}

static int prepare_textfile(const char *path)
{
	scoped_free char *copy = str_copy(path);
	scoped_staged_file probe;

	staged_file_sweep(dirname(copy));
	return staged_file_open(&probe, path);
}

static void add_to_metrics(struct publisher *publisher, const struct profile *interval)
{
	scoped(advice_report_deinit) struct advice_report report;

	advice_report_init(&report, interval);
	metrics_add(publisher->metrics, &report,
		    memory_watch_update(publisher->memory, &report.heat));
	light_services_add(&publisher->light, &report, metrics_of_services(publisher->metrics));
}

static void publish_interval(struct publisher *publisher, struct profile *interval,
			     struct slice *last)
{
	calibration_add_to(interval);
	if (publisher->store && store_save(publisher->store, interval))
		publisher->counts.unsaved++;
	else if (publisher->store)
		publisher->counts.saved++;
	publisher->counts.dropped = last->dropped_intervals;
	add_to_metrics(publisher, interval);
	last->metrics = document_of_metrics(publisher->metrics, &publisher->counts);
	if (publisher->options->textfile)
		write_textfile(publisher->options->textfile, last->metrics);
}

static void publish_slice(void *context)
{
	struct publisher *publisher = context;
	struct slice *slice = publisher->slice;

	slice->profile = tally_name(slice->tally, collector_symbolizer(publisher->collector));
	collector_add_own_cost(publisher->collector, &slice->profile->runs.items[0]);
	if (!slice->ends_interval && !publisher->earlier_slices)
		publisher->earlier_slices = profile_create();
	if (publisher->earlier_slices)
		profile_merge(publisher->earlier_slices, slice->profile, PART_ALL, NULL);
	if (!slice->ends_interval)
		return;
	publish_interval(publisher, publisher->earlier_slices ?: slice->profile, slice);
	slice->interval = publisher->earlier_slices;
	publisher->earlier_slices = NULL;
}

int publisher_create(const struct publisher_options *options, struct publisher **result)
{
	struct publisher *publisher = mem_alloc(1, sizeof(*publisher));
	int error = 0;

	publisher->options = options;
	publisher->metrics = metrics_create(options->max_series, options->store.interval_ns);
	publisher->memory = memory_watch_create();
	if (options->store.directory)
		error = store_open(&options->store, &publisher->store);
	if (!error && options->textfile)
		error = prepare_textfile(options->textfile);
	if (error)
		publisher_destroy(publisher);
	*result = error ? NULL : publisher;
	return error;
}

int publisher_start(struct publisher *publisher, struct collector *collector)
{
	publisher->collector = collector;
	return background_create(publish_slice, publisher, &publisher->thread);
}

void publisher_destroy(struct publisher *publisher)
{
	if (!publisher)
		return;
	background_destroy(publisher->thread);
	profile_destroy(publisher->earlier_slices);
	metrics_destroy(publisher->metrics);
	light_services_clear(&publisher->light);
	memory_watch_destroy(publisher->memory);
	store_close(publisher->store);
	free(publisher);
}

struct document publisher_first_metrics(const struct publisher *publisher)
{
	return document_of_metrics(publisher->metrics, &publisher->counts);
}

void publisher_submit(struct publisher *publisher, struct slice *slice)
{
	publisher->slice = slice;
	background_start(publisher->thread);
}

int publisher_fd(const struct publisher *publisher)
{
	return background_fd(publisher->thread);
}

void publisher_wait(struct publisher *publisher)
{
	background_finish(publisher->thread, true);
}
