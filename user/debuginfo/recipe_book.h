/*
 * The recipes of one binary's sampled functions, at four bytes an instruction. A function is
 * decoded once, and BPF's table gets only the recipes that are likely to be used.
 */
#pragma once

#include "debuginfo/binary.h"
#include "insn/recipes.h"
#include "util/table.h"

/* A zeroed one is empty. */
struct recipe_book {
	struct table recipes, stretches;
	size_t entry_count;
};

struct sampled_code {
	uint64_t address, code_hash;
	enum skid skid;
	/* If it is given, a first sample in a large function may be answered from it alone. */
	const struct code_window *window;
};

/* Decodes its function, unless that is done. Appends the recipes that cannot wait to be asked for.
 */
void recipe_book_learn(struct recipe_book *book, struct binary *binary,
		       const struct sampled_code *code, recipe_list *others);
/*
 * The recipe for a sample. It may learn, and appends those of the neighbours that have earned it.
 * One from the window is RECIPE_DOUBTFUL, and not to be kept. False if no function is known there,
 * or the binary has other code than was sampled.
 */
bool recipe_book_answer(struct recipe_book *book, struct binary *binary,
			const struct sampled_code *code, struct recipe *recipe,
			recipe_list *others);
size_t recipe_book_bytes(const struct recipe_book *book);
/* Keeps only the code near the samples since the last call. */
void recipe_book_shrink(struct recipe_book *book);
void recipe_book_clear(struct recipe_book *book);
