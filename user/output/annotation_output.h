/* `pgbpf annotate`, for the `shown` heaviest functions. */
#pragma once

#include <jansson.h>

#include "analysis/annotation.h"

/* Without `all`, the cold stretches of a long function are folded. */
void annotation_print(const struct annotation *annotation, size_t shown, bool all, FILE *out);
/* Why it has no instructions, and the cure, for the caller to free; or NULL. */
char *annotation_code_problem(const struct profile *profile,
			      const struct annotated_function *function);
json_t *annotation_document(const struct annotation *annotation, size_t shown);
/* Parts of that: a function with no lines or instructions, and one instruction. */
json_t *annotation_function_json(const struct annotation *annotation,
				 const struct annotated_function *function);
json_t *annotation_insn_json(const struct profile *profile,
			     const struct annotated_function *function,
			     const struct annotated_insn *insn);
