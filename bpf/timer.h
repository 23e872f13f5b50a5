/* The timer source: a recipe turns the registers into the address that was waited on. */
#pragma once

#include "fault_time.h"
#include "page_sizes.h"
#include "scripts.h"
#include "string_moves.h"

/*
 * A miss's page is looked up later, so its process must still live. One that has run for long is
 * likely to go on, and its misses can wait to be served together.
 */
#define LONGEST_PATIENCE_NS 500000000ULL
enum {
	AGE_PER_PATIENCE = 16,
	AMPLE_BATCH = 64,
};

/* The loader will read the ring then, without being woken. */
volatile __u64 next_look_ns = 0;

static __always_inline void follow_recipe(const struct recipe *recipe, struct sampling *run,
					  __u64 stack_top)
{
	const __u64 *registers = run->workspace->record.registers;
	struct sample *sample = run->sample;
	__u64 loaded = 0;
	bool is_unreadable = (recipe->flags & RECIPE_INDIRECT) &&
			     read_memory(&loaded, sizeof(loaded),
					 untagged(recipe_sum_value(&recipe->pointer, registers)),
					 sample->key.ip);

	sample_follow_recipe(sample, recipe, registers, is_unreadable ? NULL : &loaded);
	if (recipe->flags & RECIPE_TWO_SIDES)
		choose_cold_side();
	else if (has_object_rules)
		find_object(recipe_loaded_value(&recipe->loaded, loaded), stack_top);
}

static __always_inline bool recipe_uses_tls(const struct recipe *recipe)
{
	return (recipe->flags & (RECIPE_ADD_TLS | RECIPE_HAS_SCRIPT)) ||
	       recipe->address.base == RECIPE_REGISTER_TLS ||
	       recipe->address.index == RECIPE_REGISTER_TLS ||
	       recipe->pointer.base == RECIPE_REGISTER_TLS ||
	       recipe->pointer.index == RECIPE_REGISTER_TLS;
}

/* A call may lie in compiled code, which is named only while it stays the same. */
static __always_inline void check_moved_code(struct ring_record *record)
{
	if (!record->sample.code_check && read_code_window(record->sample.key.ip, record))
		record->sample.code_check = code_check_of(code_window_hash(&record->window));
}

enum retraced {
	RETRACED,
	RETRACED_BY_RECIPE, /* that is still to do */
	RETRACED_NOT_YET,   /* a recipe or a script is missing */
};

/* An enum retraced, for what takes more than a recipe. Not static, for the verifier's sake. */
__noinline int retrace(int has_recipe, __u64 stack_top)
{
	struct workspace *workspace = array_at(&workspaces, 0);

	if (!workspace)
		return RETRACED_NOT_YET;
	struct recipe *recipe = &workspace->recipe.recipe;

	if (has_recipe && (recipe->flags & RECIPE_HAS_SCRIPT)) {
		note_script_key();
		enum script_outcome outcome = run_script(workspace, stack_top);

		if (outcome != SCRIPT_NONE)
			return outcome == SCRIPT_RAN ? RETRACED : RETRACED_NOT_YET;
	}
	if (has_recipe && recipe->page_miss != PAGE_MISS_BRANCH_TARGET)
		return RETRACED_BY_RECIPE;
	if (!options.timer_is_exact && follow_call(has_recipe)) {
		bool is_in_call = workspace->record.sample.key.flags & SAMPLE_IN_CALL;

		check_moved_code(&workspace->record);
		recipe->return_slot = is_in_call ? RETURN_SLOT_NONE : entry_return_slot();
		return RETRACED;
	}
	if (!has_recipe)
		note_script_key();
	return has_recipe ? RETRACED_BY_RECIPE : RETRACED_NOT_YET;
}

/* False if the code is new, so that the loader must work the address out. */
static __always_inline bool find_address(struct event_context *context, struct sampling *run)
{
	struct ring_record *record = &run->workspace->record;
	struct count_key *key = &run->sample->key;
	struct recipe_entry *entry = &run->workspace->recipe;

	if (runs_32_bit_code(context)) {
		key->page_miss = PAGE_MISS_UNSUPPORTED_ADDRESS;
		return true;
	}
	/* A program can jump to any address, and be interrupted before it faults. */
	if ((in_kernel(key->ip) && in_user_mode(context)) || !read_code_window(key->ip, record)) {
		key->page_miss = PAGE_MISS_NO_CODE;
		return true;
	}
	note_scope();
	__u64 code_hash = code_window_hash(&record->window);
	bool known = find_recipe(record->scope, code_hash, entry);

	key->partition = code_hash;
	run->sample->code_check = code_check_of(code_hash);
	copy_registers(context, record->registers);
	record->registers[RECIPE_REGISTER_IP] = key->ip;
	if (!known || recipe_uses_tls(&entry->recipe))
		record->registers[RECIPE_REGISTER_TLS] = thread_pointer(run->task.task);
	run->workspace->pgd = run->task.pgd;
	record->flags = condition_flags_of(context);
	if (!known || entry->recipe.page_miss == PAGE_MISS_BRANCH_TARGET)
		record->return_address = word_in_slot(context, entry_return_slot(), key->ip);
	enum retraced retraced = retrace(known, stack_pointer(context));

	if (retraced == RETRACED_NOT_YET) {
		if (known)
			record->return_address =
				word_in_slot(context, entry_return_slot(), key->ip);
		if (find_object_rule(record))
			note_objects_of_registers(stack_pointer(context));
		return false;
	}
	if (retraced == RETRACED_BY_RECIPE)
		follow_recipe(&entry->recipe, run, stack_pointer(context));
	if (entry->recipe.return_slot)
		guess_caller(context, key, entry->recipe.return_slot);
	return true;
}

/* Completes its record. True if the loader must be woken for it. */
static __always_inline bool prepare_miss(struct sampling *run)
{
	struct ring_record *record = &run->workspace->record;
	__u64 now_ns = run->sample->time_ns;
	__u64 patience_ns = (now_ns - run->task.start_ns) / AGE_PER_PATIENCE;

	record->kind = RING_MISS;
	record->patience_ns = patience_ns < LONGEST_PATIENCE_NS ? patience_ns : LONGEST_PATIENCE_NS;
	record->task = (__u64)run->task.task;
	__u64 miss_bytes = has_object_rules ? sizeof(*record) : MISS_RECORD_BYTES;

	return next_look_ns - now_ns > record->patience_ns ||
	       bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >=
		       (options.with_stacks ? AMPLE_STACK_BYTES : AMPLE_BATCH * miss_bytes);
}

static __always_inline bool hand_to_loader(struct ring_record *record, bool is_urgent)
{
	return !bpf_ringbuf_output(&ring, record,
				   record->object_count ? sizeof(*record) : MISS_RECORD_BYTES,
				   is_urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline int take_timer_sample(struct event_context *context, const bool with_stacks)
{
	struct sampling run;

	if (!begin_sample(&run, context->ip, context->period))
		return 0;
	if (options.timer_is_exact)
		run.sample->key.flags |= SAMPLE_EXACT_IP;
	note_fault_time(context, &run);
	bool known = find_address(context, &run);

	find_page_sizes(context, run.task.pgd, run.sample);
	sample_check_estimate(run.sample);
	bool is_urgent = !known && prepare_miss(&run);

	if (with_stacks && !add_stack(context, &run, STACK_AT_INTERRUPT,
				      known ? RING_SAMPLE : RING_MISS, is_urgent))
		return 0;
	if (!known) {
		if (hand_to_loader(&run.workspace->record, is_urgent)) {
			end_sample(&run);
			return 0;
		}
		run.sample->key.page_miss = PAGE_MISS_NO_RECIPE;
	}
	count_sample(&run);
	return 0;
}

SEC("perf_event")
int on_timer(struct event_context *context)
{
	return take_timer_sample(context, false);
}

/* A program of its own, since even code that never runs takes the verifier time. */
SEC("perf_event")
int on_timer_with_stacks(struct event_context *context)
{
	return take_timer_sample(context, true);
}
