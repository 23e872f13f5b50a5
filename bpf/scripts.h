/* Finds a sample's recipe, and runs the script that it may have. */
#pragma once

#include "headers.h"
#include "rereads.h"

/* Reads what part of the bytes around `ip` lies in its page. The rest must be zero already. */
static __always_inline bool read_around(void *bytes, const __u64 before, const __u64 size, __u64 ip)
{
	__u64 in_page = ip % CODE_PAGE_BYTES;
	__u64 skipped = in_page < before ? before - in_page : 0;
	__u64 count = CODE_PAGE_BYTES - in_page + before;

	count = (count < size ? count : size) - skipped;
	/* The masks change nothing, and tell the verifier that the read stays within the map. */
	barrier_var(skipped);
	barrier_var(count);
	return !read_memory((char *)bytes + (skipped & (size - 1)), count & (2 * size - 1),
			    ip - before + skipped, ip);
}

static __noinline bool read_code_window(__u64 ip, struct ring_record *record)
{
	__builtin_memset(&record->window, 0, sizeof(record->window));
	return read_around(&record->window, CODE_BYTES_BEFORE, sizeof(record->window), ip);
}

/* The loader sets it before the first sample. */
__u64 recipe_secret = 0;

static __always_inline __u64 scope_of_current_task(__u64 ip)
{
	if (in_kernel(ip))
		return kernel_scope(recipe_secret);
	if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_get_current_task_btf)) {
		const struct cred *cred = bpf_get_current_task_btf()->cred;

		return user_scope(recipe_secret, cred->uid.val, cred->suid.val, cred->sgid.val);
	}
	struct task_struct *task = (void *)bpf_get_current_task();
	const struct cred *cred = BPF_CORE_READ(task, cred);

	return user_scope(recipe_secret, BPF_CORE_READ(cred, uid.val),
			  BPF_CORE_READ(cred, suid.val), BPF_CORE_READ(cred, sgid.val));
}

static __noinline bool find_recipe(__u64 scope, __u64 hash, struct recipe_entry *entry)
{
	__u64 key = key_in_scope(scope, hash);

	for (int choice = 0; choice < 2; choice++) {
		struct recipe_set *set =
			array_at(&recipes, recipe_set_index(key, choice, options.recipe_set_mask));

		for (int way = 0; set && way < RECIPE_WAYS; way++) {
			*entry = set->ways[way];
			asm volatile("" ::: "memory"); /* use the copy, never the shared entry */
			if (recipe_entry_hash(entry) == key)
				return true;
		}
	}
	return false;
}

/* These are not static: the verifier checks each once, and not for each path that leads to it. */
__noinline int note_scope(void)
{
	struct workspace *workspace = array_at(&workspaces, 0);

	if (workspace)
		workspace->record.scope = scope_of_current_task(workspace->record.sample.key.ip);
	return 0;
}

__noinline int note_script_key(void)
{
	struct workspace *workspace = array_at(&workspaces, 0);

	if (!workspace)
		return 0;
	struct surroundings *code = &workspace->record.surroundings;
	__u64 ip = workspace->record.sample.key.ip;

	__builtin_memset(code, 0, sizeof(*code));
	read_around(code, SURROUNDINGS_BEFORE, sizeof(*code), ip);
	workspace->record.script_key = script_key_of(code, ip % CODE_PAGE_BYTES);
	return 0;
}

__noinline int run_action(__u32 word)
{
	struct workspace *workspace = array_at(&workspaces, 0);
	struct action action = { word, word >> 8, word >> 16 };
	__u64 address;

	if (!workspace)
		return 0;
	const struct ring_record *record = &workspace->record;
	bool was_read = !workspace->retrace.is_blind &&
			action_reads(&workspace->retrace, action, record->registers, &address) &&
			reread(untagged(address), action_bytes(action));

	retrace_act(&workspace->retrace, workspace->kept, action, record, workspace->loaded,
		    was_read);
	return 0;
}

/* An enum script_outcome. */
__noinline int run_part(__u32 index)
{
	struct workspace *workspace = array_at(&workspaces, 0);

	if (!workspace ||
	    !find_recipe(workspace->record.scope,
			 script_part_key(workspace->record.script_key, index), &workspace->part))
		return SCRIPT_MISSING;
	const struct recipe *part = &workspace->part.recipe;
	enum script_outcome outcome = script_outcome_at(part, index);

	for (int i = 0; i < ACTIONS_IN_PART && outcome == SCRIPT_RAN && part->actions[i].code; i++)
		run_action(((const __u32 *)part->actions)[i]);
	return outcome;
}

/* An enum script_outcome. */
__noinline int run_parts(int is_blind)
{
	struct workspace *workspace = array_at(&workspaces, 0);

	if (!workspace)
		return SCRIPT_NONE;
	workspace->retrace = (struct retrace){ .is_blind = is_blind };
	for (__u32 index = 0; index < SCRIPT_PARTS; index++) {
		enum script_outcome outcome = run_part(index);

		if (outcome != SCRIPT_RAN || ends_script(&workspace->part.recipe))
			return outcome;
	}
	return SCRIPT_RAN;
}

/* Likewise. Each read takes a page walk, and most samples need none, so it tries without first. */
static __always_inline enum script_outcome run_script(struct workspace *workspace, __u64 stack_top)
{
	enum script_outcome outcome = run_parts(true);

	if (outcome == SCRIPT_RAN && retrace_needs_memory(&workspace->retrace) &&
	    can_reread(workspace->record.sample.key.ip))
		outcome = run_parts(false);
	if (outcome != SCRIPT_RAN)
		return outcome;
	const struct way *way = retrace_finish(&workspace->retrace, &workspace->record.sample);

	if (has_object_rules && way && way->field.has_base) {
		workspace->recipe.recipe.address = way_sum(way);
		find_object(way->field.base, stack_top);
	}
	return SCRIPT_RAN;
}
