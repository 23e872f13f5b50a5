/* Jansson values by our conventions. Each returns a new reference: use "o" in json_pack(). */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

#include "profile/query.h"

/* A string, with invalid UTF-8 as \xNN; null for NULL. */
json_t *json_name(const char *text);
json_t *json_count(uint64_t count);
/* Null unless it is known. */
json_t *json_count_if(bool known, uint64_t count);
/* A hex string. */
json_t *json_address(uint64_t address);
/* A real with two decimals at most; null if it is not finite. */
json_t *json_rounded(double number);
/* The mean in cycles; null where no sample has one. */
json_t *json_latency(const struct totals *totals);
json_t *json_key_value(enum key key, struct key_value value);
/* An object with a member for each of the query's keys. */
json_t *json_group(const struct query *query, const struct query_group *group);
/* Gives the object a member for each key, with the row's value. */
void json_add_keys(json_t *object, const struct profile *profile, const struct profile_row *row,
		   struct key_list keys);
/*
 * An array of objects, which it releases, in less room: {"columns": [...], "rows": [[...], ...]}.
 * `members` are separated by spaces; NULL takes those of the first object.
 */
json_t *json_columns(json_t *objects, const char *members);
/* {"schema": 1} */
json_t *json_document(void);

/* Prints a value on one line, in ASCII, with no newline, and releases it. */
void json_write(json_t *value, FILE *out);
/* Prints a command's result, with each element of its arrays on a line, and releases it. */
void json_print(json_t *document, FILE *out);
/* The same without the closing brace, so that the caller can stream more members. */
void json_print_members(json_t *document, FILE *out);
