#include "output/dropped.h"

#include "output/json.h"
#include "output/text.h"
#include "profile/keys.h"
#include "util/units.h"

static struct key_value value_of(enum key key, const struct profile *profile,
				 const struct shortfall *shortfall)
{
	return key_value_of(key, profile, &(struct profile_row){ .process = shortfall->process });
}

static void print_largest_shortfall(const struct dropped *dropped, const struct profile *profile,
				    FILE *out)
{
	const struct shortfall *largest = dropped->shortfalls.items;

	vec_each(shortfall, &dropped->shortfalls)
		largest = shortfall->samples > largest->samples ? shortfall : largest;
	text_paragraph(out, "  ",
		       "Kept without their first samples: %s. %s%s%s (pid %u) lacks most, %s.",
		       format_count(dropped->shortfalls.count).text,
		       largest->address ? format_address(largest->address).text : "",
		       largest->address ? " in " : "",
		       value_of(KEY_COMM, profile, largest).text ?: "unknown",
		       (unsigned int)value_of(KEY_PID, profile, largest).number,
		       format_count(largest->samples).text);
}

void dropped_print(const struct dropped *dropped, const struct profile *profile, const char *things,
		   FILE *out)
{
	if (!dropped->samples)
		return;
	text_paragraph(
		out, "  ",
		"Left out to save memory: lighter %s, with %s of %s samples. Use --where or --since.",
		things, format_count(dropped->samples).text,
		format_count(dropped->of_samples).text);
	if (dropped->shortfalls.count)
		print_largest_shortfall(dropped, profile, out);
}

json_t *dropped_add_json(json_t *document, const struct dropped *dropped,
			 const struct profile *profile)
{
	if (!dropped->samples)
		return document;
	json_t *partial = json_array();

	vec_each(shortfall, &dropped->shortfalls) {
		json_t *object = json_object();

		json_add_keys(object, profile,
			      &(struct profile_row){ .process = shortfall->process },
			      KEYS(KEY_PID, KEY_COMM, KEY_HOST));
		if (shortfall->address)
			json_object_set_new(object, "address", json_address(shortfall->address));
		json_object_set_new(object, "samples", json_count(shortfall->samples));
		json_array_append_new(partial, object);
	}
	json_object_set_new(document, "dropped",
			    json_pack("{so so so}", "samples", json_count(dropped->samples),
				      "of_samples", json_count(dropped->of_samples), "partial",
				      partial));
	return document;
}
