/*
 * Gets the timer's recipes from a worker of their own, which reads no DWARF and so answers quickly.
 * A failure there only leaves questions open. One thread at a time makes these calls.
 */
#pragma once

#include "insn/recipes.h"
#include "symbolize/kernel_recipes.h"
#include "symbolize/worker_call.h"

/* It must not move. */
struct recipe_client {
	struct worker_link worker;
	struct kernel_recipes kernel; /* has the options and the places */
	struct table broken_files;    /* ids */
	uint64_t broken_since_ns;
};

void recipe_client_init(struct recipe_client *client, const struct symbolizer_options *options,
			struct places *places);
/* Frees its worker and its memory. It starts anew if it is used again. */
void recipe_client_deinit(struct recipe_client *client);

struct recipe_question {
	struct code_file *file; /* NULL to go by the window alone */
	uint64_t offset;	/* as in a code_place; with no file, the address */
	bool is_kernel;
	struct code_window window;
	const struct surroundings *surroundings; /* or NULL */

	bool is_answered;
	struct recipe recipe;
};

/* Answers what it can, and appends other recipes that BPF should have. All are of one scope. */
void recipe_client_ask(struct recipe_client *client, uint64_t scope,
		       struct recipe_question *questions, size_t count, enum skid skid,
		       recipe_list *others);
