#include <sys/param.h>

#include "output/annotation_output.h"
#include "output/heading.h"
#include "output/json.h"
#include "util/scope.h"

static const struct words code_miss_words =
	WORDS([CODE_MISS_NO_FILE] = "no-file", [CODE_MISS_MISSING] = "missing",
	      [CODE_MISS_OTHER_BUILD] = "other-build", [CODE_MISS_OTHER_BOOT] = "other-boot",
	      [CODE_MISS_PRIVILEGES] = "privileges", [CODE_MISS_UNDECODED] = "undecoded", );

static const struct words source_miss_words =
	WORDS([SOURCE_MISS_NO_CODE] = "no-code", [SOURCE_MISS_MISSING] = "missing",
	      [SOURCE_MISS_DENIED] = "denied", [SOURCE_MISS_NOT_TEXT] = "not-text", );

static json_t *name_json(const struct profile *profile, name_id name)
{
	return json_name(profile_text(profile, name));
}

/* Gives it back. */
static json_t *add_totals(json_t *object, const struct totals *totals, uint64_t whole)
{
	json_object_set_new(object, "samples", json_count(totals->samples));
	json_object_set_new(object, "weight", json_count(totals->weight));
	json_object_set_new(object, "percent", json_rounded(percent_of(totals->weight, whole)));
	if (totals->latency_samples)
		json_object_set_new(object, "latency", json_latency(totals));
	return object;
}

static json_t *frames_json(const struct profile *profile, uint32_t innermost)
{
	json_t *frames = json_array();

	for (const struct profile_frame *frame = table_at(&profile->frames, innermost); frame;
	     frame = table_at(&profile->frames, frame->outer))
		json_array_append_new(frames, json_pack("{so so so}", "function",
							name_json(profile, frame->function), "file",
							name_json(profile, frame->file), "line",
							json_count(frame->line)));
	return frames;
}

/* `samples` may be NULL, here and in the next. */
static json_t *heaviest_known_json(const struct query *samples, enum key key)
{
	if (!samples)
		return json_null();
	scoped_query *values = query_regroup(samples, KEYS(key));

	query_each(group, values)
		if (group.values[key].known)
			return json_key_value(key, group.values[key]);
	return json_null();
}

static json_t *groups_json(const struct query *samples)
{
	json_t *groups = json_array();

	if (!samples)
		return groups;
	scoped_query *sorted = query_regroup(samples, samples->keys);

	query_each(group, sorted)
		json_array_append_new(groups, add_totals(json_group(sorted, &group), &group.totals,
							 sorted->total.weight));
	return groups;
}

json_t *annotation_insn_json(const struct profile *profile,
			     const struct annotated_function *function,
			     const struct annotated_insn *insn)
{
	const struct profile_site *site = table_at(&profile->sites, insn->site);
	const struct annotated_line *line = table_at(&function->lines, insn->line);
	uint64_t whole = function->totals.weight;
	json_t *object =
		json_pack("{so so so so so so so so}", "address",
			  insn->text ? json_address(insn->address) : json_null(), "symbol",
			  name_json(profile, site->symbol), "symbol_offset",
			  json_count(site->symbol_offset), "text", name_json(profile, insn->text),
			  "target", insn->target ? json_address(insn->target) : json_null(), "file",
			  name_json(profile, line ? line->file : 0), "line",
			  json_count_if(line, line ? line->number : 0), "op",
			  json_name(word_of(&op_words, site->op)));

	add_totals(object, &insn->totals, whole);
	json_add_keys(object, profile, &insn->row,
		      KEYS(KEY_DATA, KEY_TYPE, KEY_FIELD, KEY_OFFSET, KEY_VARIABLE, KEY_VIA,
			   KEY_TYPE_MISS));
	json_object_set_new(object, "page_size", heaviest_known_json(insn->samples, KEY_PAGE_SIZE));
	json_object_set_new(object, "locality", heaviest_known_json(insn->samples, KEY_LOCALITY));
	json_object_set_new(object, "split", groups_json(insn->samples));
	json_object_set_new(object, "measured", groups_json(insn->measured));
	json_object_set_new(object, "before",
			    insn->before.samples ? add_totals(json_object(), &insn->before, whole)
						 : json_null());
	json_object_set_new(object, "frames", frames_json(profile, site->frame));
	return object;
}

static json_t *file_json(const struct profile *profile, const struct annotated_file *file)
{
	return json_pack("{so so so sb}", "file", name_json(profile, file->name), "path",
			 name_json(profile, file->path), "source_miss",
			 json_name(word_of(&source_miss_words, file->miss)), "newer",
			 file->is_newer);
}

static json_t *line_json(const struct profile *profile, const struct annotated_line *line,
			 uint64_t whole)
{
	return add_totals(json_pack("{so so so}", "file", name_json(profile, line->file), "line",
				    json_count(line->number), "text",
				    name_json(profile, line->text)),
			  &line->totals, whole);
}

json_t *annotation_function_json(const struct annotation *annotation,
				 const struct annotated_function *function)
{
	const struct profile *profile = annotation->profile;
	const struct profile_image *image = table_at(&profile->images, function->image);
	json_t *files = json_array();
	json_t *object = json_pack(
		"{so so so so so}", "symbol", name_json(profile, function->symbol), "inlined",
		name_json(profile, function->inlined), "path", name_json(profile, image->path),
		"build_id", name_json(profile, image->build_id), "code_miss",
		json_name(word_of(&code_miss_words, function->miss)));

	table_each(const struct annotated_file, file, &function->files)
		json_array_append_new(files, file_json(profile, file));
	json_object_set_new(object, "partial", json_boolean(function->is_partial));
	add_totals(object, &function->totals, annotation->all->total.weight);
	json_object_set_new(object, "files", files);
	return object;
}

static json_t *function_json(const struct annotation *annotation,
			     const struct annotated_function *function)
{
	json_t *object = annotation_function_json(annotation, function);
	json_t *lines = json_array(), *insns = json_array();

	table_each(const struct annotated_line, line, &function->lines)
		json_array_append_new(
			lines, line_json(annotation->profile, line, function->totals.weight));
	vec_each(insn, &function->insns)
		json_array_append_new(insns,
				      annotation_insn_json(annotation->profile, function, insn));
	json_object_update_new(object, json_pack("{so so}", "lines", lines, "instructions", insns));
	return object;
}

json_t *annotation_document(const struct annotation *annotation, size_t shown)
{
	json_t *document = heading_json(annotation->all), *functions = json_array();

	for (size_t i = 0; i < MIN(shown, annotation->functions.count); i++)
		json_array_append_new(functions,
				      function_json(annotation, &annotation->functions.items[i]));
	json_object_set_new(document, "functions", functions);
	return document;
}
