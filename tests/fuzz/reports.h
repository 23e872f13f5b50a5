/* A profile that was read must also print. */
#pragma once

#include "fuzz.h"
#include "output/report.h"

static inline void print_each_format(const struct profile *profile)
{
	scoped_file *out = fopen("/dev/null", "we");
	struct report_options every_key = { .format = FORMAT_CSV };

	for (enum format format = FORMAT_TEXT; format <= FORMAT_HTML; format++)
		report_print(profile, &(struct report_options){ .format = format }, out);
	for (enum key key = 0; key < KEY_COUNT; key++)
		every_key.sort.items[every_key.sort.count++] = key;
	report_print(profile, &every_key, out);
}
