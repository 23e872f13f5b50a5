#include "analysis/changes.h"

#include <math.h>
#include <sys/param.h>

#include "analysis/levels.h"
#include "analysis/noise.h"
#include "profile/siblings.h"
#include "util/bisect.h"
#include "util/scope.h"

/* Of a core, or of the host's samples. Nobody is called for less. */
#define LEAST_SIZE 0.01
/* Collections and checkpoints give some data this much of a share, for a step now and then. */
#define USUAL_BLIP 0.3

enum {
	FEWEST_SAMPLES = 20,
	FAMILY_PARTS = 4,  /* a family with less than one part in so many is a helper or a job */
	LONGEST_PAUSE = 3, /* in steps, between the two sides of a restart */
	MOST_RESTARTS = 3, /* of a service that are told one by one */
};

/* One service that is being looked at. Steps are numbered within its host. */
struct finder {
	const struct chronicle *chronicle;
	change_list *changes;
	double z;
	const struct chronicle_series *service;
	const struct chronicle_step *steps;
	size_t step_count;
	struct levels load;
};

/* A family, by the steps that it has samples in. */
struct life {
	const struct chronicle_family *family;
	uint32_t first, last;
};

struct cursor {
	const struct chronicle_point *at, *end;
	uint64_t series_key;
};

static struct cursor cursor_of(const struct finder *finder, enum series_kind kind, const char *data)
{
	const struct table *points = &finder->chronicle->points;
	const struct chronicle_point *all = (const void *)points->records;
	uint64_t key = chronicle_series_key(finder->service->key, kind, data);

	return (struct cursor){ all + bisect(at, points->count, all[at].series_key < key),
				all + points->count, key };
}

/* Call it for each step in turn. */
static struct chronicle_point next_point(struct cursor *cursor, const struct chronicle_step *step)
{
	if (cursor->at < cursor->end && cursor->at->series_key == cursor->series_key &&
	    cursor->at->time == step->time)
		return *cursor->at++;
	return (struct chronicle_point){ 0 };
}

/* For a step with no samples, which does not show its rate. */
static double mean_period(const struct finder *finder)
{
	double samples = 0, weight = 0;

	for (size_t i = 0; i < finder->step_count; i++) {
		samples += (double)finder->steps[i].samples;
		weight += (double)finder->steps[i].weight;
	}
	return weight / samples;
}

static void read_load(struct finder *finder)
{
	struct cursor cursor = cursor_of(finder, SERIES_ALL, NULL);
	double usual_period = mean_period(finder);
	struct levels *load = &finder->load;

	*load = (struct levels){ finder->chronicle->unit == UNIT_CPU_TIME, .z = finder->z };
	for (uint32_t i = 0; i < finder->step_count; i++) {
		const struct chronicle_step *step = &finder->steps[i];
		double period =
			step->weight ? (double)step->weight / (double)step->samples : usual_period;
		struct stretch reading = { i,
					   i,
					   1,
					   next_point(&cursor, step).weight,
					   step->matching_weight,
					   (double)step->matching_samples,
					   (double)step->lost };

		if (load->is_cores) {
			reading.whole = step->sampled_ns;
			reading.samples = (double)step->sampled_ns / period;
		}
		if (reading.whole)
			vec_push(&load->readings, reading);
	}
}

static struct levels read_share(const struct finder *finder, struct cursor parts,
				enum series_kind whole_kind)
{
	struct cursor wholes = cursor_of(finder, whole_kind, NULL);
	struct levels levels = { .z = finder->z };

	for (uint32_t i = 0; i < finder->step_count; i++) {
		struct chronicle_point part = next_point(&parts, &finder->steps[i]),
				       whole = next_point(&wholes, &finder->steps[i]);

		if (whole.weight)
			vec_push(&levels.readings, { i, i, 1, MIN(part.weight, whole.weight),
						     whole.weight, (double)whole.samples, 0 });
	}
	levels_find(&levels);
	return levels;
}

static struct stretch sum_of(const struct levels *levels, uint32_t first, uint32_t last)
{
	const struct stretch *readings = levels->readings.items;
	size_t count = levels->readings.count;
	struct stretch sum = { 0 };

	for (size_t i = bisect(at, count, readings[at].first < first);
	     i < count && readings[i].first <= last; i++)
		stretch_add(&sum, &readings[i]);
	return sum;
}

static double load_during(const struct finder *finder, uint32_t first, uint32_t last)
{
	struct stretch sum = sum_of(&finder->load, first, last);

	return sum.whole ? stretch_level(&sum) : 0;
}

static struct change_side side_of(const struct finder *finder, const struct stretch *stretch)
{
	return (struct change_side){ finder->steps[stretch->first].start_unix_ns,
				     finder->steps[stretch->last].end_unix_ns,
				     stretch->whole ? stretch_level(stretch) : NAN };
}

static struct change change_between(const struct finder *finder, enum change_kind kind,
				    const struct stretch *old, const struct stretch *new)
{
	struct change change = {
		.kind = kind,
		.host = names_text(&finder->chronicle->hosts, finder->service->host),
		.service = finder->service->name,
		.old = side_of(finder, old),
		.new = side_of(finder, new),
	};

	/* Snapshots may overlap, and the periods of `diff` may not. */
	change.old.until_unix_ns = MIN(change.old.until_unix_ns, change.new.since_unix_ns);
	return change;
}

static bool coincide(const struct change *one, const struct change *other)
{
	return one->old.until_unix_ns <= other->new.since_unix_ns &&
	       other->old.until_unix_ns <= one->new.since_unix_ns;
}

/* Whether a change since `from` in the list says the same. Of two data, the larger stays. */
static bool is_told(const struct finder *finder, size_t from, const struct change *change)
{
	for (size_t i = from; i < finder->changes->count; i++) {
		struct change *told = &finder->changes->items[i];

		if (!coincide(told, change))
			continue;
		if (told->kind == CHANGE_RESTART && change->kind == CHANGE_HUGE_PAGES &&
		    !told->is_noise)
			return true;
		if (told->kind == CHANGE_DATA && change->kind == CHANGE_DATA &&
		    (told->new.level > told->old.level) ==
			    (change->new.level > change->old.level)) {
			*told = change->size > told->size ? *change : *told;
			return true;
		}
	}
	return false;
}

static bool moved_load(const struct finder *finder, size_t from, const struct change *change)
{
	for (size_t i = from; i < finder->changes->count; i++)
		if (finder->changes->items[i].kind == CHANGE_LOAD &&
		    coincide(&finder->changes->items[i], change))
			return true;
	return false;
}

static void add_moves(const struct finder *finder, size_t from, const struct levels *levels,
		      enum change_kind kind, const char *data)
{
	for (size_t i = 0; i + 1 < levels->stretches.count; i++) {
		const struct stretch *old = &levels->stretches.items[i], *new = old + 1;

		if (levels_is_habit(levels, old))
			continue;
		struct change change = change_between(finder, kind, old, new);

		change.data = data;
		change.size = fabs(change.new.level - change.old.level);
		/* A service that falls idle has other shares, and that is no news. */
		if (kind != CHANGE_LOAD)
			change.size *= fmin(load_during(finder, old->first, old->last),
					    load_during(finder, new->first, new->last));
		else if (!old->part || !new->part)
			change.kind = old->part ? CHANGE_WENT : CHANGE_CAME;
		/* Huge pages that go and come back have two causes, of which a restart may be one.
		 */
		change.is_over = kind != CHANGE_HUGE_PAGES && i + 2 < levels->stretches.count &&
				 !levels_differ(levels, old, new + 1);
		i += change.is_over;
		if (kind == CHANGE_DATA && MIN(old->steps, new->steps) == 1 &&
		    fabs(change.new.level - change.old.level) < USUAL_BLIP &&
		    !moved_load(finder, from, &change))
			continue;
		if (change.size >= LEAST_SIZE && !is_told(finder, from, &change))
			vec_push(finder->changes, change);
	}
}

static uint32_t step_at(const struct finder *finder, uint64_t unix_ns)
{
	return bisect(at, finder->step_count, finder->steps[at].time <= unix_ns) - 1;
}

static bool is_main(const struct finder *finder, const struct life *life)
{
	return life->family->samples >= FEWEST_SAMPLES &&
	       life->family->weight >=
		       sum_of(&finder->load, life->first, life->last).part / FAMILY_PARTS;
}

/* A job may straddle two steps. What ran from the start, or up to the end, may be long-lived. */
static bool succeeds(const struct finder *finder, const struct life *old, const struct life *new)
{
	const struct chronicle_family *before = old->family, *after = new->family;
	uint32_t old_steps = old->last - old->first + 1, new_steps = new->last - new->first + 1;

	if (new->first < old->last || new->first > old->last + LONGEST_PAUSE ||
	    (before->boot_hash == after->boot_hash &&
	     after->founder_start_ticks < before->founder_start_ticks))
		return false;
	return before->samples >= LEAST_JUDGED_SAMPLES && old_steps + new_steps > 4 &&
	       old_steps > 1 && (new_steps > 1 || new->last + 1 == finder->step_count);
}

static struct stretch coverage_during(const struct levels *huge, uint32_t first, uint32_t last)
{
	struct stretch sum = sum_of(huge, first, last);

	sum.first = first;
	sum.last = last;
	sum.whole = sum.samples < FEWEST_SAMPLES ? 0 : sum.whole;
	return sum;
}

/* Its sides leave out a step that both ran in, and end where the coverage changes again. */
static struct change restart_between(const struct finder *finder, const struct levels *huge,
				     struct life old, struct life new)
{
	if (old.last == new.first) {
		old.last--;
		new.first += new.first < new.last;
	}
	vec_each(stretch, &huge->stretches) {
		if (stretch->first <= old.last)
			old.first = MAX(old.first, stretch->first);
		if (stretch->last >= new.first)
			new.last = MIN(new.last, stretch->last);
	}
	struct stretch before = coverage_during(huge, old.first, old.last),
		       after = coverage_during(huge, new.first, new.last);
	struct change change = change_between(finder, CHANGE_RESTART, &before, &after);

	change.is_noise = !before.whole || !after.whole || !levels_differ(huge, &before, &after);
	change.size = fmax(load_during(finder, old.first, old.last),
			   load_during(finder, new.first, new.last));
	/* One that changed nothing yields to a large change of load. */
	change.size /= change.is_noise ? 4 : 1;
	change.restarts = 1;
	return change;
}

/* Of many, the last stands for those that left the coverage alone. */
static void join_restarts(change_list *changes, size_t from)
{
	if (changes->count - from <= MOST_RESTARTS)
		return;
	struct change last = changes->items[--changes->count];
	size_t kept = from;

	for (size_t i = from; i < changes->count; i++)
		if (changes->items[i].is_noise)
			last.restarts++;
		else
			changes->items[kept++] = changes->items[i];
	changes->count = kept;
	vec_push(changes, last);
}

static void add_restarts(const struct finder *finder, const struct levels *huge)
{
	const struct table *families = &finder->chronicle->families;
	const struct chronicle_family *all = (const void *)families->records;
	uint64_t key = finder->service->key;
	size_t from = finder->changes->count;
	VEC(struct life) lives = { 0 };

	for (size_t i = bisect(at, families->count, all[at].service_key < key);
	     i < families->count && all[i].service_key == key; i++) {
		struct life life = { &all[i], step_at(finder, all[i].first_unix_ns),
				     step_at(finder, all[i].last_unix_ns) };

		if (is_main(finder, &life))
			vec_push(&lives, life);
	}
	vec_each(new, &lives)
		for (struct life *old = lives.items; old < new; old++) {
			if (!old->family || !succeeds(finder, old, new))
				continue;
			vec_push(finder->changes, restart_between(finder, huge, *old, *new));
			old->family = NULL;
			break;
		}
	vec_free(&lives);
	join_restarts(finder->changes, from);
}

/* Most data are too light in every step, and that is quicker to see than their levels. */
static bool may_matter(const struct finder *finder, struct cursor cursor)
{
	uint64_t samples = 0;
	bool is_heavy = false;

	for (; cursor.at < cursor.end && cursor.at->series_key == cursor.series_key; cursor.at++) {
		const struct chronicle_step *step =
			&finder->steps[step_at(finder, cursor.at->time)];
		uint64_t whole = finder->chronicle->unit == UNIT_CPU_TIME ? step->sampled_ns
									  : step->matching_weight;

		samples += cursor.at->samples;
		is_heavy |= (double)cursor.at->weight >= LEAST_SIZE * (double)whole;
	}
	return is_heavy && samples >= FEWEST_SAMPLES;
}

static void look_at_service(struct finder *finder)
{
	size_t from = finder->changes->count;

	if (!may_matter(finder, cursor_of(finder, SERIES_ALL, NULL)))
		return;
	read_load(finder);
	levels_find(&finder->load);
	scoped(levels_clear) struct levels huge =
		read_share(finder, cursor_of(finder, SERIES_HUGE, NULL), SERIES_SIZED);

	add_restarts(finder, &huge);
	add_moves(finder, from, &huge, CHANGE_HUGE_PAGES, NULL);
	add_moves(finder, from, &finder->load, CHANGE_LOAD, NULL);
	table_each(const struct chronicle_series, series, &finder->chronicle->series) {
		if (series->service_key != finder->service->key || series->kind != SERIES_DATA)
			continue;
		struct cursor parts = cursor_of(finder, SERIES_DATA, series->name);

		if (!may_matter(finder, parts))
			continue;
		scoped(levels_clear) struct levels share = read_share(finder, parts, SERIES_NAMED);

		add_moves(finder, from, &share, CHANGE_DATA, series->name);
	}
	levels_clear(&finder->load);
}

static bool choose_host(struct finder *finder, name_id host)
{
	const struct table *steps = &finder->chronicle->steps;
	const struct chronicle_step *all = (const void *)steps->records;
	size_t first = bisect(at, steps->count, all[at].host < host);

	finder->steps = all + first;
	finder->step_count = bisect(at, steps->count, all[at].host <= host) - first;
	return finder->step_count >= CHANGES_FEWEST_STEPS;
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	int order = compare_numbers(b->size, a->size);

	order = order ?: compare_numbers(a->new.since_unix_ns, b->new.since_unix_ns);
	order = order ?: compare_numbers(a->kind, b->kind);
	return order ?: strcmp(a->service, b->service) ?: strcmp(a->host, b->host);
}

bool changes_find(struct chronicle *chronicle, change_list *changes)
{
	/* Each point is a chance for a false alarm. */
	struct finder finder = { chronicle, changes, .z = noise_z(chronicle->points.count + 1) };
	bool can_tell = false;

	chronicle_finish(chronicle);
	for (name_id host = 1; host <= chronicle->hosts.texts.count; host++)
		can_tell |= choose_host(&finder, host);
	table_each(const struct chronicle_series, series, &chronicle->series) {
		finder.service = series;
		if (series->kind == SERIES_ALL && choose_host(&finder, series->host))
			look_at_service(&finder);
	}
	vec_sort(changes, compare_changes);
	return can_tell;
}
