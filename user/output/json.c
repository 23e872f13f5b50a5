#include "output/json.h"

#include <math.h>

#include "output/text.h"
#include "util/scope.h"
#include "util/units.h"

json_t *json_name(const char *text)
{
	scoped_free char *valid = text_valid(text);

	return valid ? json_string_nocheck(valid) : json_null();
}

json_t *json_count(uint64_t count)
{
	return json_integer(count > INT64_MAX ? INT64_MAX : (json_int_t)count);
}

json_t *json_count_if(bool known, uint64_t count)
{
	return known ? json_count(count) : json_null();
}

json_t *json_address(uint64_t address)
{
	return json_string(format_address(address).text);
}

json_t *json_rounded(double number)
{
	return json_real(round(number * 100) / 100) ?: json_null();
}

json_t *json_latency(const struct totals *totals)
{
	return totals->latency_samples ? json_rounded(totals_latency(totals)) : json_null();
}

json_t *json_key_value(enum key key, struct key_value value)
{
	enum value_kind kind = key_infos[key].kind;

	if (value.known && (kind == VALUE_NUMBER || kind == VALUE_SIZE))
		return json_count(value.number);
	if (value.known && kind == VALUE_FLAG)
		return json_boolean(value.number);
	scoped_free char *text = key_value_format(key, value);

	return json_name(text);
}

json_t *json_group(const struct query *query, const struct query_group *group)
{
	json_t *object = json_object();

	for (size_t i = 0; i < query->keys.count; i++) {
		enum key key = query->keys.items[i];

		json_object_set_new(object, key_infos[key].name,
				    json_key_value(key, group->values[key]));
	}
	return object;
}

void json_add_keys(json_t *object, const struct profile *profile, const struct profile_row *row,
		   struct key_list keys)
{
	for (const enum key *key = keys.items; key < keys.items + keys.count; key++)
		json_object_set_new(object, key_infos[*key].name,
				    json_key_value(*key, key_value_of(*key, profile, row)));
}

json_t *json_columns(json_t *objects, const char *members)
{
	json_t *columns = json_array(), *rows = json_array(), *object, *column;
	scoped_free char *names = str_copy(members);
	const char *name;
	size_t index, at;

	for (char *rest = names; rest;)
		json_array_append_new(columns, json_string(strsep(&rest, " ")));
	json_object_foreach(members ? NULL : json_array_get(objects, 0), name, column)
		json_array_append_new(columns, json_string(name));
	json_array_foreach(objects, index, object) {
		json_t *row = json_array();

		json_array_foreach(columns, at, column)
			json_array_append(row, json_object_get(object, json_string_value(column))
						       ?: json_null());
		json_array_append_new(rows, row);
	}
	json_decref(objects);
	return json_pack("{so so}", "columns", columns, "rows", rows);
}

json_t *json_document(void)
{
	return json_pack("{si}", "schema", 1);
}

void json_write(json_t *value, FILE *out)
{
	json_dumpf(value, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
	json_decref(value);
}

static void write_lines(json_t *array, FILE *out)
{
	for (size_t i = 0; i < json_array_size(array); i++) {
		fputs(i ? ",\n  " : "[\n  ", out);
		json_write(json_incref(json_array_get(array, i)), out);
	}
	fputs("\n ]", out);
}

void json_print_members(json_t *document, FILE *out)
{
	const char *separator = "";

	fputc('{', out);
	for (void *at = json_object_iter(document); at; at = json_object_iter_next(document, at)) {
		json_t *value = json_object_iter_value(at);

		fprintf(out, "%s\"%s\": ", separator, json_object_iter_key(at));
		if (json_is_object(json_array_get(value, 0)))
			write_lines(value, out);
		else
			json_write(json_incref(value), out);
		separator = ",\n ";
	}
	json_decref(document);
}

void json_print(json_t *document, FILE *out)
{
	json_print_members(document, out);
	fputs("}\n", out);
}
