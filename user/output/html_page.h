#pragma once

#include <jansson.h>
#include <stdio.h>

/* Writes the page of user/output/html around its data, and releases the data. */
void html_page_write(json_t *data, FILE *out);
