/* Reads the header of the accessed object, in a process whose runtime the loader has found. */
#pragma once

#include "arch.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct object_rule_key));
	__uint(value_size, sizeof(struct object_rule));
} object_rules SEC(".maps");

/* Spares all samples a look-up where no program has objects. */
volatile __u32 has_object_rules = 0;

static __always_inline bool read_user_word(__u64 *word, __u64 address)
{
	return !bpf_probe_read_user(word, sizeof(*word), (void *)address);
}

static __always_inline __u64 read_class_address(const struct object_rule *rule, __u64 start)
{
	__u64 header = 0;

	/* An object may end its mapping, and be no more than its header. */
	if (bpf_probe_read_user(&header, rule->header_bytes == 4 ? 4 : 8,
				(void *)(start + rule->header_offset)) ||
	    !(header >>= rule->header_shift & 63))
		return 0;
	return rule->class_base + (header << (rule->class_shift & 63));
}

/*
 * Appends the object at `start`, if there is one, to the record's. Not static: the verifier checks
 * it once, and not for each register.
 */
__noinline int note_object(__u64 start)
{
	const __u64 lowest_mapping = 1 << 16;
	struct workspace *workspace = array_at(&workspaces, 0);

	if (!workspace)
		return 0;
	struct ring_record *record = &workspace->record;
	const struct object_rule *rule = &record->rule;
	__u64 count = record->object_count, word;

	if (count >= MISS_OBJECTS || start % 8 || start < rule->low || start >= rule->high)
		return 0;
	__u64 class = read_class_address(rule, start);
	bool is_static = class && class == rule->mirror_class &&
			 read_user_word(&word, start + rule->mirror_offset) && word;

	class = is_static ? word : class;
	if (class % 8 || class < lowest_mapping ||
	    !read_user_word(&word, class + rule->check_offset) ||
	    (word & rule->check_mask) - rule->check_low > rule->check_span ||
	    !read_user_word(&word, class + rule->stamp_offset))
		return 0;
	__u32 target = 0;
	__u16 zeros = 0;

	if (rule->zeros_offset &&
	    (bpf_probe_read_user(&zeros, sizeof(zeros), (void *)(start + rule->zeros_offset)) ||
	     zeros))
		return 0;
	if (rule->stamp_target_offset &&
	    bpf_probe_read_user(&target, sizeof(target),
				(void *)(word + rule->stamp_target_offset)))
		return 0;
	record->objects[count] =
		(struct seen_object){ start, { class, class_stamp(word, target), is_static, 0 } };
	record->object_count = count + 1;
	return 1;
}

/* Nothing says yet which register a miss's access went through. */
__noinline int note_objects_of_registers(__u64 stack_pointer)
{
	struct workspace *workspace = array_at(&workspaces, 0);

	if (!workspace)
		return 0;
	const struct object_rule *rule = &workspace->record.rule;

	for (int i = 0; i < GENERAL_REGISTERS; i++) {
		__u64 value = untagged(workspace->record.registers[i]);

		if (value != stack_pointer)
			note_object(value - rule->pointer_tag);
	}
	for (int i = 0; i < GENERAL_REGISTERS; i++) {
		__u64 value = workspace->record.registers[i];

		if (rule->has_narrow_pointers && value && !(value >> 32))
			note_object(rule->narrow_base + (value << (rule->narrow_shift & 63)));
	}
	return 0;
}

static __always_inline bool find_object_rule(struct ring_record *record)
{
	const struct count_key *key = &record->sample.key;
	struct object_rule_key owner = { key->pid, key->instance };

	record->object_count = 0;
	if (!has_object_rules || (key->flags & SAMPLE_IN_KERNEL))
		return false;
	const struct object_rule *rule = bpf_map_lookup_elem(&object_rules, &owner);

	if (rule)
		record->rule = *rule;
	return rule;
}

/* After a recipe has given the sample its address. Not static, as above. */
__noinline int find_object(__u64 loaded, __u64 stack_pointer)
{
	struct workspace *workspace = array_at(&workspaces, 0);

	if (!workspace)
		return 0;
	struct ring_record *record = &workspace->record;
	struct sample *sample = &record->sample;

	if (!sample_may_have_object(sample) || !find_object_rule(record))
		return 0;
	struct object_access access =
		object_access_of(&record->rule, &workspace->recipe.recipe.address,
				 record->registers, loaded, sample->address);

	/* What lies at the top of the stack does not own the slots above it. */
	if (access.start == stack_pointer || !note_object(access.start))
		return 0;
	sample->key.object = record->objects[0].place;
	sample->key.object.offset = access.offset;
	return 0;
}
