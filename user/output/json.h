/* Jansson values by our conventions. Each returns a new reference: use "o" in json_pack(). */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* A string, with invalid UTF-8 as \xNN; null for NULL. */
json_t *json_name(const char *text);
json_t *json_count(uint64_t count);
/* A hex string. */
json_t *json_address(uint64_t address);
/* A real with two decimals at most; null if it is not finite. */
json_t *json_rounded(double number);
/* {"schema": 1} */
json_t *json_document(void);

/* Prints a value on one line, in ASCII, with no newline, and releases it. */
void json_write(json_t *value, FILE *out);
/* Prints a command's result, with each element of its arrays on a line, and releases it. */
void json_print(json_t *document, FILE *out);
/* The same without the closing brace, so that the caller can stream more members. */
void json_print_members(json_t *document, FILE *out);
