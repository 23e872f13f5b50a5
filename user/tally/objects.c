/* What the runtimes of live processes add: classes, methods, and the names of their areas. */
#include "tally/tally_internal.h"

#include "util/scope.h"

void tally_watch_runtimes(struct tally *tally, struct runtime_watch *watch)
{
	tally->watch = watch;
}

static void release(struct raw_runtime *runtime)
{
	runtime_answers_release(runtime->answers);
	runtime_process_release(runtime->process);
}

void tally_release_runtimes(struct tally *tally)
{
	table_each(struct raw_runtime, runtime, &tally->runtimes)
		release(runtime);
}

static struct raw_runtime *runtime_of(struct tally *tally, const struct process *process)
{
	struct runtime_process *watched =
		tally->watch ? runtime_watch_notice(tally->watch, process) : NULL;

	if (!watched)
		return NULL;
	struct raw_runtime *runtime = table_put(&tally->runtimes, &process->id, NULL);

	/* The watch forgets one that is idle and has no runtime, and it may load one later. */
	if (!runtime->process ||
	    (runtime->process != watched && runtime->process->state == RUNTIME_ABSENT &&
	     !runtime->has_objects)) {
		release(runtime);
		*runtime = (struct raw_runtime){ process->id, runtime_process_hold(watched), NULL,
						 false };
	}
	return runtime;
}

static struct runtime_answers *answers_of(struct raw_runtime *runtime)
{
	return runtime->answers = runtime->answers ?: runtime_answers_create(runtime->process);
}

uint32_t tally_object(struct tally *tally, const struct process *process,
		      const struct object_place *place)
{
	struct raw_runtime *runtime = runtime_of(tally, process);

	if (!runtime || !place->class_address)
		return 0;
	struct class_key key = { place->class_address, place->stamp, place->is_static };
	struct raw_object object = { table_id(&tally->runtimes, runtime),
				     runtime_answers_ask_class(answers_of(runtime), &key),
				     place->offset, 0 };

	runtime->has_objects = true;
	runtime_client_ask(tally->watch->client, runtime->answers);
	return object.class_id ? table_intern(&tally->objects, &object) : 0;
}

void tally_ask_method(struct tally *tally, const struct process *process,
		      const struct raw_site *site, uint64_t time_ns)
{
	struct raw_file *file = table_at(&tally->files, site->file);
	struct raw_runtime *runtime =
		file && file->file->kind == IMAGE_JIT ? runtime_of(tally, process) : NULL;

	if (!runtime)
		return;
	file->runtime = table_id(&tally->runtimes, runtime);
	runtime_answers_ask_place(
		answers_of(runtime),
		(struct runtime_place){ site->offset, site->kind, site->code_check }, time_ns);
	runtime_client_ask(tally->watch->client, runtime->answers);
}

bool tally_runtime_area(const struct tally *tally, const struct raw_process *process,
			uint64_t start, uint64_t end, struct runtime_area *area)
{
	const struct raw_runtime *runtime = table_find(&tally->runtimes, &process->tracker_id);

	return runtime && runtime_process_area(runtime->process, start, end, area);
}

void tally_name_objects(struct tally *tally, struct symbolizer *symbolizer)
{
	struct runtime_client *client = symbolizer_runtimes(symbolizer);

	/* A runtime may only now be found, and then has questions waiting. */
	runtime_client_serve(client);
	table_each(struct raw_runtime, runtime, &tally->runtimes)
		if (runtime->answers)
			runtime_client_ask(client, runtime->answers);
	runtime_client_serve(client);
	table_each(struct raw_object, object, &tally->objects) {
		const struct raw_runtime *runtime = table_at(&tally->runtimes, object->runtime);

		object->named = runtime_answers_name_object(runtime->answers, object->class_id,
							    object->offset, tally->profile);
	}
}

void tally_name_method(const struct tally *tally, const struct raw_site *raw,
		       struct profile_site *site)
{
	const struct raw_file *file = table_at(&tally->files, raw->file);
	const struct raw_runtime *runtime = file ? table_at(&tally->runtimes, file->runtime) : NULL;

	/* Those who write a perf map expect its names. */
	if (runtime && runtime->answers && !site->symbol)
		runtime_answers_name_site(runtime->answers, site, raw->code_check, tally->profile);
}

uint32_t tally_site_with_type(struct tally *tally, uint32_t site, uint32_t own_type)
{
	const struct profile_own_type *own = table_at(&tally->profile->own_types, own_type);
	const struct profile_site *plain = table_at(&tally->profile->sites, site);

	if (!own || !plain || plain->type)
		return site;
	struct profile_site typed = *plain;

	typed.type = own->type;
	typed.type_offset = own->type_offset;
	typed.field = own->field;
	typed.type_miss = TYPE_MISS_NONE;
	typed.type_from = TYPE_FROM_OBJECT;
	return table_intern(&tally->profile->sites, &typed);
}

struct site_class {
	uint32_t process, site, own_type; /* the last is 0 for all of the site's samples */

	uint64_t samples;
	uint32_t majority; /* in that sum: the own type of over half of them */
};

static void add_samples(struct table *classes, const struct profile_row *row, uint32_t own_type)
{
	struct site_class key = { .process = row->process,
				  .site = row->site,
				  .own_type = own_type };

	((struct site_class *)table_put(classes, &key, NULL))->samples += row->totals.samples;
}

void tally_type_regions(struct tally *tally)
{
	scoped(table_clear) struct table classes =
		TABLE_KEYED(struct site_class, 3 * sizeof(uint32_t));

	table_each(const struct profile_row, row, &tally->profile->rows) {
		if (row->own_type)
			add_samples(&classes, row, row->own_type);
		if (address_is_own(row->facts.address_quality) && tally->objects.count)
			add_samples(&classes, row, 0);
	}
	table_each(const struct site_class, class, &classes) {
		struct site_class *all =
			table_find(&classes, &(struct site_class){ .process = class->process,
								   .site = class->site });

		if (all && class->own_type && 2 * class->samples > all->samples)
			all->majority = class->own_type;
	}
	table_each(struct profile_region, region, &tally->profile->regions) {
		const struct site_class *all =
			table_find(&classes, &(struct site_class){ .process = region->process,
								   .site = region->site });

		if (all && region->kind == REGION_DATA)
			region->site = tally_site_with_type(tally, region->site, all->majority);
	}
}
