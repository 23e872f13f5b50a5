/* The steps of advice_report_init(). */
#pragma once

#include "analysis/hot_ranges.h"
#include "analysis/remedy.h"

/* A smaller gain is not worth a change. */
#define LEAST_GAIN 0.015
/* Objects that gain too little by themselves are advised until they give this much of it all. */
#define ENOUGH_OF_THE_OBJECTS 0.8

/* Each appends the advice that is worth giving, with no types or remedies yet. */
void advise_data_promotion(const struct profile *profile, struct finding *finding,
			   advice_list *list);
void advise_code_promotion(const struct profile *profile, struct finding *finding,
			   advice_list *list);
void advise_demotion(const struct profile *profile, const struct process_heat *process,
		     advice_list *list);
void advise_against_harm(const struct profile *profile, struct finding *finding, advice_list *list);
/* Takes what must stay on base pages out of the ranges' shares and gains, into `judgement`. */
void advice_leave_alone(hot_range_list *ranges, enum advice_target target,
			struct judgement *judgement);
/* Fills in `causes` and the bytes in use. */
void advice_find_causes(const struct process_heat *process, const hot_range_list *ranges,
			const struct gain_model *model, struct judgement *judgement);
/* Whether its gain rests on this machine's own figures. */
bool judgement_is_measured(const struct judgement *judgement, const struct profile_run *run);
/* Gives the verdict, the reason and the gain that the rest of `judgement` amounts to. */
void advice_judge(struct judgement *judgement, const struct profile_run *run, uint64_t samples);
/* Fills in `remedy`, `how` and `warnings`. */
void advise_remedies(const struct profile *profile, struct advice *advice,
		     struct advice_input input);
void advise_warnings(struct advice *advice, fact_set facts);
/* Whether `promote` would stop short of adding so much. */
bool advice_is_over_growth_limit(const struct process_heat *process, uint64_t added_bytes);
/* As `remedy`, for memory that must get its huge pages before a fork shares it. */
char *remedy_before_fork(const struct profile *profile, const struct process_heat *process);
/* Fills in the report's services, once all else is there. */
void advise_services(struct advice_report *report);

/*
 * Adds the parts of `range` whose state has its bit in `states`, joined to the range before where
 * they touch it and are about as hot. Returns the bytes added.
 */
uint64_t advice_add_range(struct advice *advice, struct advice_range range, unsigned int states);
void advice_deinit(struct advice *advice);
