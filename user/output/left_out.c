#include "output/left_out.h"

#include <sys/param.h>

#include "output/json.h"
#include "output/text.h"
#include "util/log.h"
#include "util/scope.h"
#include "util/units.h"

#define LOST_HEAT                                                                                  \
	"%s samples found no room in the heat by address, so advice on huge pages may fall short. Sample fewer processes."

enum {
	NAMED_IN_TEXT = 3
};

static const struct {
	const char *word, *noun, *trait;
} reasons[OMISSION_COUNT] = {
	[OMISSION_UNREADABLE] = { "unreadable", "file", "that cannot be read" },
	[OMISSION_OTHER_UNIT] = { "other-unit", "snapshot", "of another unit" },
	[OMISSION_COPY] = { "copy", "snapshot", "counted already" },
	[OMISSION_OTHER_NAME] = { "other-name", "file", "not named as a snapshot" },
	[OMISSION_FOLDER] = { "not-searched", "folder", "not searched" },
	[OMISSION_OUTSIDE_PERIOD] = { "outside-period", "snapshot", "outside the period" },
};

void left_out_add(struct left_out *left_out, enum omission reason, const char *path,
		  const char *cause)
{
	struct omitted *omitted = &left_out->by_reason[reason];
	size_t index = omitted->count++;

	if (index >= LEFT_OUT_NAMED || reason == OMISSION_OUTSIDE_PERIOD)
		log_debug("skipped %s: %s.", path, cause);
	if (index >= LEFT_OUT_NAMED)
		return;
	omitted->paths[index] = str_copy(path);
	omitted->causes[index] = str_copy(cause);
}

void left_out_add_losses(struct left_out *left_out, const struct profile *profile,
			 unsigned int parts)
{
	if (parts & PART_REGIONS)
		vec_each(run, &profile->runs)
			left_out->region_samples += run->lost_region_samples;
}

void left_out_merge(struct left_out *left_out, const struct left_out *more)
{
	for (enum omission reason = 0; reason < OMISSION_COUNT; reason++) {
		const struct omitted *from = &more->by_reason[reason];
		struct omitted *into = &left_out->by_reason[reason];

		for (size_t i = 0; i < from->count && into->count + i < LEFT_OUT_NAMED; i++) {
			into->paths[into->count + i] = str_copy(from->paths[i]);
			into->causes[into->count + i] = str_copy(from->causes[i]);
		}
		into->count += from->count;
	}
	left_out->region_samples += more->region_samples;
}

void left_out_forget(struct left_out *left_out, enum omission reason)
{
	struct omitted *omitted = &left_out->by_reason[reason];

	for (size_t i = 0; i < LEFT_OUT_NAMED; i++) {
		free(omitted->paths[i]);
		free(omitted->causes[i]);
	}
	*omitted = (struct omitted){ 0 };
}

void left_out_clear(struct left_out *left_out)
{
	for (enum omission reason = 0; reason < OMISSION_COUNT; reason++)
		left_out_forget(left_out, reason);
	*left_out = (struct left_out){ 0 };
}

static char *describe(enum omission reason, size_t count)
{
	return str_format("%s %s%s %s", format_count(count).text, reasons[reason].noun,
			  plural(count), reasons[reason].trait);
}

void left_out_log(const struct left_out *left_out)
{
	for (enum omission reason = 0; reason < OMISSION_OUTSIDE_PERIOD; reason++) {
		const struct omitted *omitted = &left_out->by_reason[reason];
		scoped_free char *all = describe(reason, omitted->count);

		for (size_t i = 0; i < MIN(omitted->count, LEFT_OUT_NAMED); i++)
			log_warning("skipped %s: %s.", omitted->paths[i], omitted->causes[i]);
		if (omitted->count > LEFT_OUT_NAMED)
			log_warning("skipped %s in all. --verbose names each.", all);
	}
	if (left_out->region_samples)
		log_warning(LOST_HEAT, format_count(left_out->region_samples).text);
}

void left_out_print(const struct left_out *left_out, FILE *out)
{
	const char *gap = "\n";

	for (enum omission reason = 0; reason < OMISSION_COUNT; reason++) {
		const struct omitted *omitted = &left_out->by_reason[reason];
		size_t named =
			reason == OMISSION_OUTSIDE_PERIOD ? 0 : MIN(omitted->count, NAMED_IN_TEXT);
		scoped_free char *all = describe(reason, omitted->count);

		if (!omitted->count)
			continue;
		fprintf(out, "%sLeft out: %s.\n", gap, all);
		gap = "";
		for (size_t i = 0; i < named; i++)
			text_print(out, STYLE_DIM, "  %s: %s\n", omitted->paths[i],
				   omitted->causes[i]);
		if (named && named < omitted->count)
			text_print(out, STYLE_DIM, "  and %s more\n",
				   format_count(omitted->count - named).text);
	}
	if (left_out->region_samples)
		text_paragraph(out, "", LOST_HEAT, format_count(left_out->region_samples).text);
}

json_t *left_out_json(const struct left_out *left_out)
{
	json_t *all = json_array();

	for (enum omission reason = 0; reason < OMISSION_COUNT; reason++) {
		const struct omitted *omitted = &left_out->by_reason[reason];

		if (!omitted->count)
			continue;
		json_t *first = json_array();

		for (size_t i = 0; i < MIN(omitted->count, LEFT_OUT_NAMED); i++)
			json_array_append_new(
				first, json_pack("{so so}", "path", json_name(omitted->paths[i]),
						 "cause", json_name(omitted->causes[i])));
		json_array_append_new(all, json_pack("{ss so so}", "reason", reasons[reason].word,
						     "count", json_count(omitted->count), "first",
						     first));
	}
	return all;
}

void left_out_end_result(const struct left_out *left_out, json_t *document, FILE *out)
{
	if (!document) {
		left_out_print(left_out, out);
		return;
	}
	json_object_set_new(document, "left_out", left_out_json(left_out));
	json_print(document, out);
}
