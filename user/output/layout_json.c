#include "analysis/regroup.h"
#include "output/json.h"
#include "output/layout_output.h"
#include "util/scope.h"

static json_t *totals_json(const struct totals *totals, double percent)
{
	return json_pack("{so so so}", "samples", json_count(totals->samples), "weight",
			 json_count(totals->weight), "percent", json_rounded(percent));
}

static void add_heat(json_t *object, const struct field_heat *heat, double percent)
{
	json_t *pages = json_array();

	vec_each(page, &heat->pages) {
		json_t *entry = json_pack("{so}", "page_size",
					  json_count_if(page->page_bytes, page->page_bytes));

		json_object_update_new(
			entry, totals_json(&page->totals,
					   percent_of(page->totals.weight, heat->totals.weight)));
		json_array_append_new(pages, entry);
	}
	json_object_update_new(object, totals_json(&heat->totals, percent));
	json_object_set_new(object, "loads", json_count(heat->loads));
	json_object_set_new(object, "stores", json_count(heat->stores));
	if (heat->totals.latency_samples)
		json_object_set_new(object, "latency", json_rounded(totals_latency(&heat->totals)));
	json_object_set_new(object, "page_sizes", pages);
}

static json_t *field_json(const struct layout *layout, const struct layout_field *field, bool all)
{
	const struct profile_member *member = field->member;
	json_t *object = json_pack(
		"{so so so so so si so so so}", "field", json_name(field->path), "type",
		json_name(field->type_name), "offset", json_count(member->offset), "size",
		json_count_if(layout_knows_size(layout, member->bytes), member->bytes), "cacheline",
		json_count(member->offset / layout->line_bytes), "depth", member->depth,
		"bit_offset", json_count_if(member->bit_count, member->bit_offset), "bits",
		json_count_if(member->bit_count, member->bit_count), "hole_before",
		json_count(field->hole_bytes));

	if (all || field->heat.totals.samples)
		add_heat(object, &field->heat,
			 percent_of(field->heat.totals.weight, layout->heat.totals.weight));
	return object;
}

static json_t *regroup_json(const struct layout *layout)
{
	scoped(regrouping_free) struct regrouping regrouping;

	regrouping_find(layout, &regrouping);
	scoped_free char *advice = regrouping_advice(&regrouping, layout);

	if (!advice)
		return json_null();
	json_t *fields = json_array();

	vec_each(field, &regrouping.hot)
		json_array_append_new(fields, json_name((*field)->path));
	vec_each(field, &regrouping.optional)
		json_array_append_new(fields, json_name((*field)->path));
	return json_pack("{so so so so}", "fields", fields, "cache_lines",
			 json_count(regrouping.lines), "needed_cache_lines",
			 json_count(regrouping.needed_lines), "advice", json_name(advice));
}

static json_t *holders_json(const struct layout *layout)
{
	json_t *holders = json_array();

	vec_each(holder, &layout->holders) {
		json_t *entry = json_pack("{so so}", "type", json_name(holder->type), "field",
					  json_name(holder->path));

		json_object_update_new(entry, totals_json(&holder->totals,
							  percent_of(holder->totals.weight,
								     layout->heat.totals.weight)));
		json_array_append_new(holders, entry);
	}
	return holders;
}

static json_t *type_json(const struct layout *layout, bool all)
{
	json_t *fields = json_array();
	json_t *object = json_pack(
		"{so so so so so so}", "type", json_name(layout->name), "type_layout",
		json_sprintf("%08x", layout->hash), "size",
		json_count_if(layout_knows_size(layout, layout->bytes), layout->bytes),
		"line_bytes", json_count(layout->line_bytes), "hole_bytes",
		json_count(layout->hole_bytes), "padding_bytes", json_count(layout->padding_bytes));

	add_heat(object, &layout->heat, layout->percent);
	vec_each(field, &layout->fields)
		if (all || !field->is_in_cold_member)
			json_array_append_new(fields, field_json(layout, field, all));
	json_object_set_new(object, "holders", holders_json(layout));
	json_object_set_new(object, "regroup", regroup_json(layout));
	json_object_set_new(object, "fields", fields);
	return object;
}

json_t *layout_json(const struct type_uses *uses, struct key_value type, bool all)
{
	scoped(layout_free) struct layout layout;

	layout_build(uses, type, &layout);
	return type_json(&layout, all);
}

json_t *layouts_document(const struct type_uses *uses, const struct key_value *types, size_t count)
{
	json_t *document = json_document(), *array = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(array, layout_json(uses, types[i], true));
	json_object_set_new(document, "unit", json_name(word_of(&unit_words, uses->unit)));
	json_object_set_new(document, "samples", json_count(uses->total.samples));
	json_object_set_new(document, "types", array);
	return document;
}
