/* The files that INPUT... stands for. */
#pragma once

#include "cli/options.h"
#include "output/left_out.h"

struct input_file {
	char *path;
	bool in_folder;
	bool is_outside_period; /* known to be, so that it need not be read again */
	int error;		/* -errno, for a folder that could not be listed */
};

typedef VEC(struct input_file) input_list;

/* Each folder gives the snapshots in it and below it, by name. */
input_list input_list_create(struct operands paths, struct left_out *left_out);
/* Keeps outputs off these files. 0, or EXIT_USAGE once logged. */
int input_list_protect(const input_list *files);
void input_list_free(input_list *files);
