/* The timer source: a recipe turns the registers into the address that was waited on. */
#pragma once

#include "fault_time.h"
#include "headers.h"
#include "page_sizes.h"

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

/* Reads what part of the window lies in the IP's page. The rest stays zero. */
static __noinline bool read_code_window(__u64 ip, struct ring_record *record)
{
	__u64 in_page = ip % CODE_PAGE_BYTES;
	__u64 skipped = in_page < CODE_BYTES_BEFORE ? CODE_BYTES_BEFORE - in_page : 0;
	__u64 count = CODE_PAGE_BYTES - in_page + CODE_BYTES_BEFORE;

	count = (count < sizeof(record->window) ? count : sizeof(record->window)) - skipped;
	__builtin_memset(&record->window, 0, sizeof(record->window));
	/* The masks change nothing, and tell the verifier that the read stays within the record. */
	barrier_var(skipped);
	barrier_var(count);
	return !read_memory((char *)&record->window + (skipped & 31), count & 63,
			    ip - CODE_BYTES_BEFORE + skipped, ip);
}

static __noinline bool find_recipe(__u64 code_hash, struct recipe_entry *entry)
{
	for (int choice = 0; choice < 2; choice++) {
		struct recipe_set *set = array_at(
			&recipes, recipe_set_index(code_hash, choice, options.recipe_set_mask));

		for (int way = 0; set && way < RECIPE_WAYS; way++) {
			*entry = set->ways[way];
			asm volatile("" ::: "memory"); /* use the copy, never the shared entry */
			if (recipe_entry_hash(entry) == code_hash)
				return true;
		}
	}
	return false;
}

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
	if (has_object_rules)
		find_object(recipe_loaded_value(&recipe->loaded, loaded), stack_top);
}

static __always_inline bool recipe_uses_tls(const struct recipe *recipe)
{
	return (recipe->flags & RECIPE_ADD_TLS) || recipe->address.base == RECIPE_REGISTER_TLS ||
	       recipe->address.index == RECIPE_REGISTER_TLS ||
	       recipe->pointer.base == RECIPE_REGISTER_TLS ||
	       recipe->pointer.index == RECIPE_REGISTER_TLS;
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
	__u64 code_hash = code_window_hash(&record->window);
	bool known = find_recipe(code_hash, entry);

	key->partition = code_hash;
	run->sample->code_check = code_check_of(code_hash);
	copy_registers(context, record->registers);
	record->registers[RECIPE_REGISTER_IP] = key->ip;
	if (!known || recipe_uses_tls(&entry->recipe))
		record->registers[RECIPE_REGISTER_TLS] = thread_pointer(run->task.task);
	if (known)
		follow_recipe(&entry->recipe, run, stack_pointer(context));
	else if (find_object_rule(record))
		note_objects_of_registers(stack_pointer(context));
	if (!known)
		record->return_address = word_in_slot(context, entry_return_slot(), key->ip);
	else if (entry->recipe.return_slot)
		guess_caller(context, key, entry->recipe.return_slot);
	return known;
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
