/* What works on this machine, found by trying it. */
#pragma once

#include "util/vec.h"

enum check_status {
	CHECK_OK,
	CHECK_LIMITED, /* pgbpf runs, and tells less */
	CHECK_FAILED,  /* pgbpf cannot sample */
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
};

/* Samples this process for a moment. It changes nothing on the machine. */
void checkup_run(struct checkup *checkup);
void checkup_deinit(struct checkup *checkup);
