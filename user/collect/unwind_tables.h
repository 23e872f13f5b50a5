/* The loader's side of BPF's two tables for unwinding. Only the sampling thread uses them. */
#pragma once

#include "collect/sampler.h"
#include "process/tracker.h"
#include "unwind_rule.h"

/* The place under which the rule for this code is filed; 0 for JIT code. It must have a file. */
uint64_t unwind_place_of(struct code_place code);
/* The place of `code` less the address at which it is mapped; 0 for JIT code. */
uint64_t unwind_bias_of(struct code_place code, uint64_t address);
/* NULL if there is none yet. */
const struct unwind_rule *unwind_tables_find_rule(const struct sampler *sampler, uint64_t place);
void unwind_tables_add_rule(struct sampler *sampler, uint64_t place, struct unwind_rule rule);

/* Lets the walks of `owner` through `area`, whose places are its addresses plus `bias`. */
void unwind_tables_add_code(struct sampler *sampler, uint32_t pid, uint64_t owner,
			    const struct area *area, uint64_t bias);
/*
 * BPF cannot see that a library has taken the addresses of another of its size. If it walked this
 * stack by the wrong file's rules, cuts the user part off, and withdraws the process's mappings.
 */
void unwind_tables_check(struct sampler *sampler, struct tracker *tracker,
			 const struct count_key *key, uint64_t time_ns, struct stack *stack);
