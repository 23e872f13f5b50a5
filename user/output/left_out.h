/* What a report's inputs held that the report does not, and why. Its size is bounded. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "profile/profile.h"

enum omission {
	OMISSION_UNREADABLE,
	OMISSION_OTHER_UNIT,
	OMISSION_COPY,
	OMISSION_OTHER_NAME,
	OMISSION_FOLDER,
	OMISSION_OUTSIDE_PERIOD,
	OMISSION_COUNT,
};

enum {
	LEFT_OUT_NAMED = 10
};

/* A zeroed one is empty. */
struct left_out {
	struct omitted {
		size_t count;
		char *paths[LEFT_OUT_NAMED], *causes[LEFT_OUT_NAMED]; /* of the first ones */
	} by_reason[OMISSION_COUNT];
	uint64_t region_samples; /* in the rows, but missing from the heat that advice rests on */
};

/* `cause` is a clause, such as "it is empty". */
void left_out_add(struct left_out *left_out, enum omission reason, const char *path,
		  const char *cause);
/* Counts what the runs of a profile lost, if these `parts` (enum profile_part) suffer from it. */
void left_out_add_losses(struct left_out *left_out, const struct profile *profile,
			 unsigned int parts);
/* Adds all of `more` to `left_out`. */
void left_out_merge(struct left_out *left_out, const struct left_out *more);
void left_out_forget(struct left_out *left_out, enum omission reason);
void left_out_clear(struct left_out *left_out);

/* As warnings. What lies outside the period was asked for, and gets none. */
void left_out_log(const struct left_out *left_out);
/* As the last lines of a text report. */
void left_out_print(const struct left_out *left_out, FILE *out);
/* An array, with an element for each reason that occurred. */
json_t *left_out_json(const struct left_out *left_out);
/*
 * Ends a command's result. Prints and releases its JSON `document`, with the member "left_out";
 * or, if that is NULL, adds the last lines to the text that it has printed.
 */
void left_out_end_result(const struct left_out *left_out, json_t *document, FILE *out);
