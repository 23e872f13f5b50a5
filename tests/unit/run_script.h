/* What BPF does with a timer sample at one instruction of a function, with no table between. */
#pragma once

#include "insn/recipes.h"
#include "insn/ways.h"
#include "retrace.h"

/* Reads from the sampled program. */
typedef bool memory_reader(void *context, uint64_t address, void *bytes, size_t count);

static inline void run_script(const struct script *script, struct ring_record *record,
			      memory_reader *read, void *context)
{
	struct retrace retrace = { 0 };
	__u64 kept[KEPT_VALUES] = { 0 };

	for (size_t i = 0; i < script->count; i++) {
		struct action action = script->items[i];
		__u64 address, loaded = 0;
		bool was_read = action_reads(&retrace, action, record->registers, &address) &&
				read(context, address, &loaded, action_bytes(action));

		retrace_act(&retrace, kept, action, record, loaded, was_read);
	}
	retrace_finish(&retrace, &record->sample);
}

/* `record` has the IP, the registers and the flags. False if there is no script to run. */
static inline bool retrace_sample(const struct function *function,
				  const struct placed_recipe *placed, struct ring_record *record,
				  memory_reader *read, void *context)
{
	const struct recipe *recipe = &placed->keyed.recipe;
	struct script script;
	__u64 loaded = 0;

	record->registers[RECIPE_REGISTER_IP] = record->sample.key.ip;
	if (ways_write_script(function, &function->insns.items[placed->index], recipe, &script)) {
		run_script(&script, record, read, context);
		return true;
	}
	bool is_unread = (recipe->flags & RECIPE_INDIRECT) &&
			 !read(context, recipe_sum_value(&recipe->pointer, record->registers),
			       &loaded, sizeof(loaded));

	sample_follow_recipe(&record->sample, recipe, record->registers,
			     is_unread ? NULL : &loaded);
	return false;
}
