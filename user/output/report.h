/* The report of `record` and `report`, in each format. */
#pragma once

#include <stdio.h>

#include "output/commands.h"
#include "output/left_out.h"
#include "profile/query.h"

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_CSV,
	FORMAT_PPROF, /* gzipped; it holds no raw address */
	FORMAT_FOLDED,
	FORMAT_HTML,
};

struct annotation;

/* Zeroed, it asks for the default report. */
struct report_options {
	struct key_list sort;
	struct filter where;
	uint64_t top;
	uint64_t step_ns; /* of the time key */
	struct saved_inputs inputs;
	/* For the page: gives an annotation its instructions. With NULL, it shows none. */
	void (*read_code)(struct annotation *annotation, const void *context);
	const void *code_context;
	/* So that advice is that of `advise`: see this_machine_add_to(). May be NULL. */
	void (*add_machine)(struct profile *profile);
	enum format format;
	bool by_latency;
	struct left_out left_out; /* by the time that the report is written */
};

/* enum profile_part and enum sample_choice: what such a report needs. */
unsigned int report_options_parts(const struct report_options *options);
/* Prints one profile. Errors stay on the stream. */
void report_print(const struct profile *profile, const struct report_options *options, FILE *out);

/* The same for many profiles of one unit, which are added one at a time and need not be kept. */
struct report;

/* `options` must outlive the report. */
struct report *report_create(const struct report_options *options);
void report_destroy(struct report *report);
unsigned int report_parts(const struct report *report);
void report_add(struct report *report, const struct profile *profile);
/* Call it once. */
void report_write(struct report *report, FILE *out);
