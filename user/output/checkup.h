/* What `pgbpf doctor` found, as text and JSON. host/doctor.h fills a checkup in, and frees it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "util/vec.h"

enum check_status {
	CHECK_OK,
	CHECK_LIMITED, /* pgbpf runs, and tells less */
	CHECK_FAILED,  /* pgbpf cannot sample; or what it reads of a PMU is not what was planted */
};

struct check {
	const char *name; /* a fixed word, for scripts */
	enum check_status status;
	char *detail;
	const char *cure; /* or NULL */
};

struct checkup {
	VEC(struct check) checks;
	int skid_instructions; /* from a stalled load to where most samples land; -1 if unknown */
	bool is_of_hardware;   /* its checks are those of --hardware */
};

bool checkup_has_passed(const struct checkup *checkup);
void checkup_print(const struct checkup *checkup, FILE *out);
json_t *checkup_json(const struct checkup *checkup);
