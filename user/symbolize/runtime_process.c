#include "symbolize/runtime_process.h"

#include <errno.h>
#include <sys/param.h>

#include "profile/merge.h"
#include "util/clock.h"
#include "util/cursor.h"

/* Compiled code is freed, and other code put in its place, perhaps with the same bytes. */
#define PLACE_LIFE_NS (2 * NS_PER_SECOND)

enum {
	MOST_CLASSES = 1 << 15,
	MOST_PLACES = 1 << 18,
	MOST_STORED_BYTES = 16 << 20, /* of names and members, which the process chooses */
};

struct known_class {
	struct class_key key;

	struct class_answer answer; /* its type is in the store */
};

struct known_place {
	struct runtime_place place;

	uint64_t asked_ns;
	name_id symbol;
	uint32_t symbol_offset, frame;
	uint16_t times_asked;
	bool has_changed; /* its samples are of two methods, and nothing says which of which */
};

static void unlock(pthread_mutex_t **lock)
{
	pthread_mutex_unlock(*lock);
}

#define LOCK_UNTIL_RETURN(process)                                                                 \
	scoped(unlock) pthread_mutex_t *held = &(process)->lock;                                   \
	pthread_mutex_lock(held)

void runtime_binaries_clear(struct runtime_binaries *binaries)
{
	while (binaries->count)
		code_file_release(binaries->items[--binaries->count].file);
}

struct runtime_process *runtime_process_hold(struct runtime_process *process)
{
	process->references++;
	return process;
}

void runtime_process_release(struct runtime_process *process)
{
	if (!process || --process->references)
		return;
	code_file_release(process->binary.file);
	free(process);
}

bool runtime_process_area(struct runtime_process *process, uint64_t start, uint64_t end,
			  struct runtime_area *area)
{
	if (process->state == RUNTIME_ABSENT)
		return false;
	LOCK_UNTIL_RETURN(process);
	for (size_t i = 0; i < RUNTIME_MAX_AREAS; i++) {
		*area = process->areas[i];
		if (start < area->end && area->start < end &&
		    MIN(end, area->end) - MAX(start, area->start) >=
			    end - start - (end - start) / 8)
			return true;
	}
	return false;
}

struct runtime_answers *runtime_answers_create(struct runtime_process *process)
{
	return mem_new(struct runtime_answers, .process = runtime_process_hold(process),
		       .references = 1, .store = profile_create(),
		       .classes = TABLE(struct known_class, answer),
		       .places = TABLE(struct known_place, asked_ns));
}

struct runtime_answers *runtime_answers_hold(struct runtime_answers *answers)
{
	answers->references++;
	return answers;
}

void runtime_answers_release(struct runtime_answers *answers)
{
	if (!answers || --answers->references)
		return;
	runtime_process_release(answers->process);
	profile_destroy(answers->store);
	table_clear(&answers->classes);
	table_clear(&answers->places);
	vec_free(&answers->open_places);
	free(answers);
}

uint32_t runtime_answers_ask_class(struct runtime_answers *answers, const struct class_key *key)
{
	LOCK_UNTIL_RETURN(answers->process);
	struct table *classes = &answers->classes;
	struct known_class *known = classes->count < MOST_CLASSES ? table_put(classes, key, NULL)
								  : table_find(classes, key);
	uint32_t id = known ? table_id(classes, known) : 0;

	return known && (known->answer.type || id > answers->classes_answered) ? id : 0;
}

void runtime_answers_ask_place(struct runtime_answers *answers, struct runtime_place place,
			       uint64_t time_ns)
{
	LOCK_UNTIL_RETURN(answers->process);
	struct table *places = &answers->places;
	struct known_place *known = places->count < MOST_PLACES ? table_put(places, &place, NULL)
								: table_find(places, &place);

	/* Code that has lasted is likely to go on. */
	if (!known || answers->open_places.count >= MOST_PLACES ||
	    time_ns < known->asked_ns + PLACE_LIFE_NS * known->times_asked)
		return;
	known->asked_ns = time_ns;
	known->times_asked += known->times_asked < UINT16_MAX;
	vec_push(&answers->open_places, table_id(places, known));
}

static bool is_full(const struct profile *store)
{
	return store->names.text_bytes + store->members.count * sizeof(struct profile_member) +
		       store->frames.count * sizeof(struct profile_frame) >
	       MOST_STORED_BYTES;
}

bool runtime_answers_are_awaited(struct runtime_answers *answers)
{
	LOCK_UNTIL_RETURN(answers->process);
	return !is_full(answers->store) &&
	       (answers->open_places.count || answers->classes_answered < answers->classes.count);
}

bool runtime_answers_fill_job(struct runtime_answers *answers, struct runtime_job *job)
{
	LOCK_UNTIL_RETURN(answers->process);
	if (is_full(answers->store))
		return false;
	job->class_count =
		MIN(answers->classes.count - answers->classes_answered, RUNTIME_JOB_QUESTIONS);
	job->place_count = MIN(answers->open_places.count, RUNTIME_JOB_QUESTIONS);
	for (uint32_t i = 0; i < job->class_count; i++)
		job->classes[i] = *(struct class_key *)table_at(&answers->classes,
								answers->classes_answered + i + 1);
	for (uint32_t i = 0; i < job->place_count; i++)
		job->places[i] = *(struct runtime_place *)table_at(
			&answers->places, answers->open_places.items[--answers->open_places.count]);
	return job->class_count || job->place_count;
}

static void take_place(struct known_place *known, struct profile_site site)
{
	known->has_changed |= known->symbol && known->symbol != site.symbol;
	known->symbol = site.symbol;
	known->symbol_offset = site.symbol_offset;
	known->frame = site.frame;
}

int runtime_answers_take(struct runtime_answers *answers, const struct runtime_job *job,
			 const void *bytes, size_t size)
{
	struct cursor in = { .at = bytes, .left = size };
	struct cursor classes = cursor_slice(&in, job->class_count, sizeof(struct class_answer));
	scoped(site_map_clear) struct site_map map;

	site_map_init(&map);
	if (in.failed || site_map_add_encoded(&map, in.at, in.left))
		return -EBADMSG;
	LOCK_UNTIL_RETURN(answers->process);
	scoped(site_copier_close) struct site_copier copier =
		site_copier_open(&map, answers->store);

	while (classes.left) {
		struct class_answer answer;

		memcpy(&answer, cursor_take(&classes, sizeof(answer)), sizeof(answer));
		if (answer.type > map.store->types.count)
			return -EBADMSG;
		answer.type =
			site_copier_copy(&copier, (struct profile_site){ .type = answer.type })
				.type;
		((struct known_class *)table_at(&answers->classes, ++answers->classes_answered))
			->answer = answer;
	}
	table_each(const struct site_map_entry, entry, &map.entries) {
		struct known_place *known =
			table_find(&answers->places,
				   &(struct runtime_place){ entry->key.offset, entry->key.kind,
							    entry->key.data_low });

		if (known)
			take_place(known, site_copier_copy(&copier, entry->site));
	}
	return 0;
}

/* Sets the site's field and offset. False if that byte is not the object's. */
static bool find_field(const struct profile *store, const struct class_answer *class,
		       int64_t offset, struct profile_site *site)
{
	const struct profile_type *type = table_at(&store->types, class->type);
	bool is_far = offset == OBJECT_OFFSET_FAR;

	offset += class->header_at;
	if (offset < 0) {
		site->field = names_find(&store->names, FRONT_MEMBER);
		return class->covers_front;
	}
	/* As for any array, the offset is that within the first element. */
	if (is_far || (type->bytes && (uint64_t)offset >= type->bytes)) {
		if (!class->element_bytes)
			return false;
		site->type_offset =
			type->bytes + (is_far ? 0 : (offset - type->bytes) % class->element_bytes);
		return true;
	}
	site->type_offset = offset;
	for (uint32_t i = 0; i < type->member_count; i++) {
		const struct profile_member *member = &store->members.items[type->first_member + i];

		if (offset - member->offset < member->bytes)
			site->field = member->path;
	}
	return true;
}

uint32_t runtime_answers_name_object(struct runtime_answers *answers, uint32_t class_id,
				     int32_t offset, struct profile *profile)
{
	LOCK_UNTIL_RETURN(answers->process);
	const struct known_class *known = table_at(&answers->classes, class_id);
	struct profile_site site = { .type = known->answer.type };

	if (!site.type || !find_field(answers->store, &known->answer, offset, &site))
		return 0;
	site = profile_import_site(profile, answers->store, site);
	return table_intern(&profile->own_types,
			    &(struct profile_own_type){ site.type_offset, site.type, site.field });
}

void runtime_answers_name_site(struct runtime_answers *answers, struct profile_site *site,
			       uint16_t code_check, struct profile *profile)
{
	LOCK_UNTIL_RETURN(answers->process);
	const struct known_place *known = table_find(
		&answers->places, &(struct runtime_place){ site->offset, site->kind, code_check });

	if (!known || !known->symbol || known->has_changed)
		return;
	struct profile_site named = profile_import_site(
		profile, answers->store,
		(struct profile_site){ .symbol = known->symbol, .frame = known->frame });

	site->symbol = named.symbol;
	site->symbol_offset = known->symbol_offset;
	site->frame = named.frame;
}
