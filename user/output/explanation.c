#include "output/explanation.h"

#include <string.h>

#include "output/json.h"
#include "output/text.h"
#include "profile/words.h"
#include "util/scope.h"
#include "util/units.h"

static const char *type_of(const struct profile *profile, const struct profile_site *site)
{
	const struct profile_type *type = table_at(&profile->types, site->type);

	return type ? profile_text(profile, type->name) : NULL;
}

static const char *path_of(const struct profile *profile, const struct profile_site *site)
{
	const struct profile_image *image = table_at(&profile->images, site->image);

	return image ? profile_text(profile, image->path) : NULL;
}

static void write_text(const struct profile *profile, const struct explanation *explanation,
		       FILE *out)
{
	const struct profile_site *site = explanation->site;
	scoped_free char *steps = str_copy(explanation->steps);

	text_print(out, STYLE_BOLD, "%s+0x%x in %s: %s samples, reported as ",
		   profile_text(profile, site->symbol) ?: "?", site->symbol_offset,
		   path_of(profile, site) ?: "?", format_count(explanation->samples).text);
	text_print(out, STYLE_BOLD, "%s%s%s\n",
		   type_of(profile, site) ?: word_of(&type_miss_words, site->type_miss) ?: "unknown",
		   site->field ? "." : "", profile_text(profile, site->field) ?: "");
	for (const struct profile_frame *frame = table_at(&profile->frames, site->frame); frame;
	     frame = table_at(&profile->frames, frame->outer))
		text_print(out, STYLE_DIM, "  in %s%s at %s:%u\n", frame->outer ? "inlined " : "",
			   profile_text(profile, frame->function) ?: "?",
			   profile_text(profile, frame->file) ?: "?", frame->line);
	for (char *rest, *line = strtok_r(steps, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest))
		text_print(out, STYLE_PLAIN, "%s\n", line);
}

void explanations_write_text(const struct profile *profile, const struct explanation *explanations,
			     size_t count, FILE *out)
{
	for (size_t i = 0; i < count; i++) {
		if (i)
			fputc('\n', out);
		write_text(profile, &explanations[i], out);
	}
}

static json_t *to_json(const struct profile *profile, const struct explanation *explanation)
{
	const struct profile_site *site = explanation->site;
	scoped_free char *text = str_copy(explanation->steps);
	json_t *frames = json_array(), *steps = json_array();

	for (const struct profile_frame *frame = table_at(&profile->frames, site->frame); frame;
	     frame = table_at(&profile->frames, frame->outer))
		json_array_append_new(
			frames, json_pack("{so so so}", "function",
					  json_name(profile_text(profile, frame->function)), "file",
					  json_name(profile_text(profile, frame->file)), "line",
					  json_count(frame->line)));
	for (char *rest, *line = strtok_r(text, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest))
		json_array_append_new(steps, json_name(line));
	return json_pack("{so so so so so so so so so}", "symbol",
			 json_name(profile_text(profile, site->symbol)), "symbol_offset",
			 json_count(site->symbol_offset), "path", json_name(path_of(profile, site)),
			 "samples", json_count(explanation->samples), "type",
			 json_name(type_of(profile, site)), "field",
			 json_name(profile_text(profile, site->field)), "type_miss",
			 json_name(word_of(&type_miss_words, site->type_miss)), "frames", frames,
			 "steps", steps);
}

void explanations_write_json(const struct profile *profile, const struct explanation *explanations,
			     size_t count, FILE *out)
{
	json_t *document = json_document(), *locations = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(locations, to_json(profile, &explanations[i]));
	json_object_set_new(document, "locations", locations);
	json_print(document, out);
}
