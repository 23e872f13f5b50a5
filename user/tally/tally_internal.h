/* The tally's tables before naming. Sites, stacks and mappings go by their ids here. */
#pragma once

#include "symbolize/runtime_watch.h"
#include "tally/kernel_work.h"
#include "tally/tally.h"

struct raw_process {
	uint64_t tracker_id, cgroup_id;
	char comm[16];

	uint32_t id; /* in the profile */
	uint64_t samples;
	VEC(struct profile_mapping) measured; /* from smaps, in address order */
};

struct raw_file {
	uint64_t id;

	struct code_file *file;
	uint64_t samples;
	uint32_t runtime; /* of the process whose compiled code it is */
	uint64_t client;  /* set by naming, like the next */
	bool is_minor;
	bool is_missing, was_explained; /* it could not be opened; a warning said why */
};

struct raw_site {
	uint64_t offset;
	uint64_t key_low, key_high; /* its data range, or UINT64_MAX for a pool of ranges */
	uint64_t code_check;	    /* in compiled code, as in a sample */
	uint32_t file;
	uint8_t kind;
	bool has_data_range;
	uint8_t other_op;    /* OP_NONE or OP_STACK, if its operand is not what was sampled */
	uint8_t return_slot; /* where its nearest caller was guessed to be */

	uint32_t named; /* its id in the profile */
	bool guess_is_wrong;
	struct function_work work;    /* in the kernel */
	bool is_doubtful;	      /* as SAMPLE_DOUBTFUL */
	uint64_t data_low, data_high; /* as in site_key */
};

struct raw_stack {
	uint32_t site, outer;

	uint32_t named;
};

struct raw_mapping {
	uint64_t place;	  /* its start, or as from tracker_moved_place() */
	uint32_t process; /* raw */
	name_id name;

	uint64_t start, end, device, inode, file_offset;
	uint32_t flags, named;
	bool is_thread_stack;
};

struct raw_region {
	uint64_t start;
	uint32_t process;		     /* in the profile */
	uint32_t doubtful_site, doubtful_op; /* as in region_key */
	uint32_t kind;			     /* enum region_kind */

	uint32_t site;
	uint64_t votes; /* for that site */
	uint64_t samples, weight, huge_samples, tlb_miss_samples, tlb_measured_samples;
	struct tlb_cycles tlb_cycles;
	uint64_t touched[REGION_SLICES / 64];
};

struct raw_runtime {
	uint64_t tracker_id;

	struct runtime_process *process;
	struct runtime_answers *answers; /* NULL before the first question */
	bool has_objects;		 /* they refer to those answers */
};

/* Until naming, a row's own type is one of these. */
struct raw_object {
	uint32_t runtime, class_id;
	int32_t offset;

	uint32_t named; /* its own type in the profile, or 0 */
};

/* What the addresses of a code location showed. */
struct steps {
	uint64_t near, onward, far;
	uint64_t short_runs; /* among the far ones */
};

struct raw_locality {
	uint32_t process, site, stack, mapping; /* as in a row */

	struct steps steps;
	uint64_t low_address, high_address, samples, weight;
};

struct raw_line_access {
	uint32_t object, is_beside;
	struct profile_line_access access;
};

struct tally {
	struct step_history *history; /* or NULL */
	struct tracker *tracker;
	struct profile *profile;
	bool named; /* the profile is the caller's now */
	struct table processes, files, sites, stacks, mappings, regions, doubtful_regions;
	struct table runtimes, objects, line_accesses;
	struct table rows, pmu_rows; /* of the profile's struct */
	struct table localities, pools;
	struct own_trails *trails;   /* for the samples that BPF does not count; or NULL */
	struct runtime_watch *watch; /* or NULL */
	struct survey last_survey;
};

struct raw_process *tally_process(struct tally *tally, struct process *process, uint64_t cgroup_id);
struct raw_site tally_site_at(struct tally *tally, struct code_place place, enum site_kind kind);
/* The raw site of its IP, with no data range. */
uint32_t tally_region_site(struct tally *tally, struct process *process,
			   const struct region_value *region);
uint32_t mapping_flags_of(const struct area *area);
/* The raw mapping that holds these addresses, or 0. */
uint32_t tally_mapping(struct tally *tally, struct process *process, const struct raw_process *raw,
		       const struct count_value *value, bool is_anonymous);
/* Those addresses of that raw mapping, which may be 0, had a push or a pop. */
void tally_note_push(struct tally *tally, struct process *process, uint32_t raw_mapping,
		     const struct count_value *value);

void tally_heat_code(struct tally *tally, uint32_t process, uint32_t site,
		     const struct count_key *key, const struct count_value *value);
/* The raw stack of a count. Takes a guess out of `key` if that is no address of code. */
uint32_t tally_callers(struct tally *tally, struct process *process, struct count_key *key,
		       const struct stack *stack, uint64_t time_ns);
void tally_name_stacks(struct tally *tally);
uint32_t tally_named_stack(const struct tally *tally, const struct profile_row *raw);

/* The raw object of a sample, or 0. Call it for each, since the watch must hear of them. */
uint32_t tally_object(struct tally *tally, const struct process *process,
		      const struct object_place *place);
/* If that raw site is in compiled code, asks the process's runtime for its method. */
void tally_ask_method(struct tally *tally, const struct process *process,
		      const struct raw_site *site, uint64_t time_ns);
/* Its runtime's area that has nearly all of that range. False if there is none. */
bool tally_runtime_area(const struct tally *tally, const struct raw_process *process,
			uint64_t start, uint64_t end, struct runtime_area *area);
/* Gets the last answers, so it comes before all other naming. */
void tally_name_objects(struct tally *tally, struct symbolizer *symbolizer);
void tally_name_method(const struct tally *tally, const struct raw_site *raw,
		       struct profile_site *site);
/* A site of the profile like this one, which has that own type where it had no type. */
uint32_t tally_site_with_type(struct tally *tally, uint32_t site, uint32_t own_type);
/* Does that for the sites of the profile's regions, by the class of most of their samples. */
void tally_type_regions(struct tally *tally);
void tally_release_runtimes(struct tally *tally);

/* The step of a sample that BPF did not count. */
enum step tally_take_step(struct tally *tally, const struct sample *sample);
void tally_add_steps(struct tally *tally, const struct profile_row *raw,
		     const struct count_value *value);
/* Once the sites are named, and before any row is. */
void tally_pool_steps(struct tally *tally);
enum locality tally_locality(const struct tally *tally, const struct profile_row *raw);

/* After naming: one warning for each cause that leaves many samples with no function. */
void tally_warn_of_unnamed(const struct tally *tally);
void tally_name_regions(struct tally *tally);
void tally_name_mappings(struct tally *tally);

static inline uint32_t tally_named_site(const struct tally *tally, uint32_t raw)
{
	return raw ? ((struct raw_site *)table_at(&tally->sites, raw))->named : 0;
}

static inline uint32_t tally_named_object(const struct tally *tally, uint32_t raw)
{
	return raw ? ((struct raw_object *)table_at(&tally->objects, raw))->named : 0;
}

/* A plain load or store that only its debug info shows to save or restore a register. */
static inline bool is_typed_as_stack(const struct profile_site *site)
{
	return site->op == OP_STACK && site->access_bytes;
}

/*
 * BPF takes it that a timer sample came from the instruction just before. Only the whole function
 * shows whether it did; if not, the address is that of another access, and must go.
 */
static inline bool tally_recipe_was_wrong(const struct tally *tally, uint32_t raw_site,
					  enum access_op recipe_op)
{
	const struct profile_site *site =
		table_at(&tally->profile->sites, tally_named_site(tally, raw_site));

	/* A PMU's address stands, even where its IP is the next one. */
	if (tally->profile->runs.items[0].unit == UNIT_ACCESSES)
		return false;
	if (site->kind != SITE_TIMER)
		return false;
	/* Naming did not see the function, so the doubt stands. */
	if (site->op == OP_UNKNOWN)
		return ((const struct raw_site *)table_at(&tally->sites, raw_site))->is_doubtful;
	if (is_typed_as_stack(site))
		return false;
	return site->op == OP_NONE || (recipe_op != OP_UNKNOWN && recipe_op != site->op);
}
