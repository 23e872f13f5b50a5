#include "output/sharing_output.h"

#include "output/json.h"

struct writer {
	const struct profile *profile;
	const struct sharing *sharing;
};

static json_t *numbers_json(const number_set *set)
{
	json_t *array = json_array();

	vec_each(number, set)
		json_array_append_new(array, json_count(*number));
	return array;
}

static void add_counts(json_t *object, const struct sharing *sharing,
		       const struct sharing_counts *counts)
{
	const struct totals *totals = &counts->totals;
	bool snoops = sharing->evidence != EVIDENCE_TIMER;
	bool stores = sharing->stores_measured || counts->stores;

	json_object_update_new(object, json_pack("{so so so so so so}", "samples",
						 json_count(totals->samples), "loads",
						 json_count(counts->loads), "stores",
						 json_count_if(stores, counts->stores), "local",
						 json_count_if(snoops, counts->local), "remote",
						 json_count_if(snoops, counts->remote), "latency",
						 json_latency(totals)));
}

static void add_users(json_t *object, const struct sharing_users *users)
{
	json_object_set_new(object, "threads", numbers_json(&users->threads));
	if (users->has_more_threads)
		json_object_set_new(object, "more_threads", json_true());
	json_object_set_new(object, "cpus", numbers_json(&users->cpus));
	json_object_set_new(object, "nodes", numbers_json(&users->nodes));
}

static void add_name(json_t *object, const struct profile *profile,
		     const struct sharing_field *field)
{
	const struct sharing_name *name = &field->name;
	const struct profile_type *type = table_at(&profile->types, name->type);

	json_object_set_new(object, "type",
			    json_name(type ? profile_text(profile, type->name) : NULL));
	json_object_set_new(object, "field", json_name(profile_text(profile, name->field)));
	json_object_set_new(object, "variable", json_name(profile_text(profile, name->variable)));
	json_object_set_new(object, "name", json_name(field->label));
}

static json_t *field_json(const struct writer *writer, const struct sharing_field *field)
{
	json_t *object = json_object(), *locations = json_array();

	add_name(object, writer->profile, field);
	json_object_set_new(object, "line_offset", json_count(field->offset));
	json_object_set_new(object, "bytes", json_count_if(field->bytes, field->bytes));
	json_object_set_new(object, "shared", json_boolean(field->truly_shared));
	json_object_set_new(object, "changed", json_boolean(field->was_changed));
	add_counts(object, writer->sharing, &field->counts);
	add_users(object, &field->users);
	vec_each(code, &field->code) {
		json_t *location = json_object();

		json_add_keys(location, writer->profile,
			      &(struct profile_row){ .site = code->site, .stack = code->stack },
			      KEYS(KEY_DSO, KEY_SYMBOL, KEY_SYMOFF, KEY_SRCLINE, KEY_OWN_SRCLINE));
		add_counts(location, writer->sharing, &code->counts);
		json_array_append_new(locations, location);
	}
	json_object_set_new(object, "code", locations);
	return object;
}

static json_t *line_json(const struct writer *writer, const struct sharing_line *line)
{
	json_t *object = json_pack("{so}", "address", json_address(line->address));
	json_t *fields = json_array();

	json_add_keys(object, writer->profile, &(struct profile_row){ .process = line->process },
		      KEYS(KEY_PID, KEY_COMM));
	json_object_set_new(object, "pids", numbers_json(&line->pids));
	json_object_set_new(object, "sharing", json_name(sharing_kind_name(line->kind)));
	json_object_set_new(object, "in_turns", json_boolean(line->is_used_in_turns));
	json_object_set_new(object, "percent", json_rounded(line->percent));
	add_counts(object, writer->sharing, &line->counts);
	add_users(object, &line->users);
	json_object_set_new(object, "fix", json_name(line->fix));
	vec_each(field, &line->fields)
		json_array_append_new(fields, field_json(writer, field));
	json_object_set_new(object, "fields", fields);
	return object;
}

json_t *sharing_json(const struct profile *profile, const struct sharing *sharing, size_t top)
{
	struct writer writer = { profile, sharing };
	json_t *document = json_document(), *lines = json_array(), *doubts = json_array();

	for (size_t i = 0; i < sharing->lines.count && (!top || i < top); i++)
		json_array_append_new(lines, line_json(&writer, &sharing->lines.items[i]));
	json_object_update_new(document,
			       json_pack("{ss sb so so so so}", "evidence",
					 sharing_evidence_name(sharing->evidence), "measured",
					 sharing->measured, "line_bytes",
					 json_count(sharing->line_bytes), "samples",
					 json_count(sharing->samples), "lost",
					 json_count(sharing->lost_samples), "lines", lines));
	vec_each(doubt, &sharing->doubts)
		json_array_append_new(doubts, json_name(*doubt));
	json_object_set_new(document, "doubts", doubts);
	json_object_set_new(document, "lines_in_turns", json_count(sharing->lines_in_turns));
	return document;
}
