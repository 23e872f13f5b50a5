/* The records that the BPF programs and the loader share. None has hidden padding. */
#pragma once

#include <linux/types.h>

#include "objects.h"
#include "recipe.h"
#include "recipe_scope.h"
#include "tlb_cycles.h"
#include "vocabulary.h"

enum sample_flag {
	SAMPLE_EXACT_IP = 1 << 0, /* the IP is the access, not the instruction after it */
	SAMPLE_IN_KERNEL = 1 << 1,
	SAMPLE_HAS_STACK = 1 << 2,   /* `caller` is the id of a stack */
	SAMPLE_SMALL_FOLIO = 1 << 3, /* the data page stands alone */
	SAMPLE_LARGE_FOLIO = 1 << 4, /* it is part of a larger allocation */
	SAMPLE_FETCH = 1 << 5,	     /* the address is the instruction's own, not its operand's */
	SAMPLE_UPDATES = 1 << 6,     /* a load of bytes that are stored to just after */
	SAMPLE_IN_CALL = 1 << 7,     /* the IP is a call, which has pushed its return address */
	SAMPLE_DOUBTFUL = 1 << 8,    /* as RECIPE_DOUBTFUL */
	SAMPLE_IN_FAULT = 1 << 9,    /* the kernel is handling a fault of user code */
	SAMPLE_ANONYMOUS = 1 << 10,  /* the data page is known to belong to no file */
	/* What ran before the IP, where the code alone does not tell. */
	SAMPLE_NO_ACCESS = 1 << 11,
	SAMPLE_STACK_OPERATION = 1 << 12,
	SAMPLE_SOURCE = 1 << 13, /* the address is the one that a string move reads */
	SAMPLE_BESIDE = 1 << 14, /* of a PMU that runs beside the timer */
	SAMPLE_APART = 1 << 15,	 /* a store whose period does not compare with the loads' */
};

/* What is counted. A type follows from the IP, so these are the per-type, per-page-size counts. */
struct count_key {
	__u64 ip;
	__u64 caller; /* the word in `return_slot`, or 0 */
	__u64 cgroup_id;
	__u64 data_source; /* perf's word; 0 where there is none */
	__u32 pid;	   /* as the loader's namespace sees it */
	__u32 instance;	   /* tells apart the processes, and the execs, of one pid */
	/* Opaque. Keeps apart address ranges, different code at one IP, and groups of CPUs. */
	__u32 partition;
	__u16 node;  /* plus 1 */
	__u16 flags; /* enum sample_flag */
	__u8 op, address_quality;
	__u8 page_shift, page_size_from, page_miss;
	__u8 code_page_shift, tlb_page_shift;
	__u8 return_slot; /* if set, the nearest caller is a guess, which naming judges */
	struct object_place object;
};
_Static_assert(sizeof(struct count_key) == 72, "shared layout");

/* Where an address lies, seen from the earlier ones of its instruction. */
enum step {
	STEP_NONE,
	STEP_NEAR,
	STEP_ONWARD,
	STEP_FAR,
	STEP_TO_SHORT_RUN, /* far, and the registers say that a loop here would soon end */
};

struct count_value {
	__u64 samples, weight;
	__u64 latency_cycles, latency_samples;
	__u64 first_ns; /* says which process and which mappings these samples saw */
	__u64 low_address,
		high_address;  /* the span of their data addresses, which names the mapping */
	__u32 steps[STEP_FAR]; /* how many of each kind, from STEP_NEAR on */
	__u16 short_runs;      /* those of STEP_TO_SHORT_RUN. It stops when full */
	__u16 code_check;      /* as in a sample. The partition keeps others apart */
};

/* One sample on its way to being counted. */
struct sample {
	struct count_key key;
	__u64 time_ns, weight;
	__u64 address; /* valid if key.address_quality is set */
	__u64 physical_address;
	__u64 link; /* with ADDRESS_ESTIMATED: the pointer or index that was loaded. Never saved */
	__u32 latency_cycles; /* 0 where it is not measured */
	__u32 tlb_refill_cycles, tells_tlb_refill;
	__u32 tid, cpu;
	__u8 tlb_hit;	  /* enum answer */
	__u8 step;	  /* enum step */
	__u16 code_check; /* code_check_of() the code at the IP; 0 where it was not read */
};
_Static_assert(sizeof(struct sample) == 136, "shared layout");

static inline struct count_value count_of_sample(const struct sample *sample)
{
	return (struct count_value){
		.samples = 1,
		.weight = sample->weight,
		.latency_cycles = sample->latency_cycles,
		.latency_samples = sample->latency_cycles != 0,
		.first_ns = sample->time_ns,
		.low_address = sample->address,
		.high_address = sample->address,
		.steps = { sample->step == STEP_NEAR, sample->step == STEP_ONWARD,
			   sample->step == STEP_FAR },
		.short_runs = sample->step == STEP_TO_SHORT_RUN,
		.code_check = sample->code_check,
	};
}

/* A fault on the bytes of its own instruction is a fetch. */
static inline void sample_check_fetch(struct sample *sample)
{
	const __u64 longest_instruction_bytes = 15;

	if (sample->address - sample->key.ip < longest_instruction_bytes)
		sample->key.flags |= SAMPLE_FETCH;
}

/* `task_size` is the size of user space: a power of two, or a page less. */
static inline __u64 user_address_mask(__u64 task_size)
{
	return (task_size - 1) | (task_size - 1) >> 1;
}

/* `word` may bear a signature in the bits that no address uses. */
static inline void key_guess_caller(struct count_key *key, __u8 slot, __u64 word, __u64 task_size)
{
	__u64 mask = user_address_mask(task_size);

	key->caller = (word & mask) | (key->ip & ~mask);
	key->return_slot = slot;
}

/*
 * Gives a timer sample its operation, and its address or the reason for none. `loaded` is the word
 * at an indirect recipe's pointer, or NULL if that could not be read.
 */
static inline void sample_follow_recipe(struct sample *sample, const struct recipe *recipe,
					const __u64 *registers, const __u64 *loaded)
{
	sample->key.op = recipe->op;
	sample->key.page_miss = recipe->page_miss;
	if (!recipe->page_miss && (recipe->flags & RECIPE_INDIRECT) && !loaded)
		sample->key.page_miss = PAGE_MISS_ADDRESS_OVERWRITTEN;
	if (sample->key.page_miss)
		return;
	__u64 sum = recipe_sum_value(&recipe->address, registers);

	if (loaded)
		sum += recipe_loaded_value(&recipe->loaded, *loaded);
	sample->address = untagged(
		sum + (recipe->flags & RECIPE_ADD_TLS ? registers[RECIPE_REGISTER_TLS] : 0));
	sample->key.address_quality =
		recipe->flags & RECIPE_ESTIMATED ? ADDRESS_ESTIMATED : ADDRESS_EXACT;
	if (recipe->flags & RECIPE_ESTIMATED)
		sample->link = registers[recipe->link & 31];
	sample->key.flags |= (recipe->flags & RECIPE_UPDATES ? SAMPLE_UPDATES : 0) |
			     (recipe->flags & RECIPE_DOUBTFUL ? SAMPLE_DOUBTFUL : 0);
}

/* Whether it is the address of the access itself, and not one that stands in for it. */
static inline int address_is_own(__u8 quality)
{
	return quality == ADDRESS_EXACT || quality == ADDRESS_LIKELY;
}

/* An estimate stands for the next node, which may be of another class. */
static inline int sample_may_have_object(const struct sample *sample)
{
	return address_is_own(sample->key.address_quality) && sample->key.op != OP_STACK;
}

/* An estimate that leads nowhere, as at the end of a list, says nothing of the real address. */
static inline void sample_check_estimate(struct sample *sample)
{
	if (sample->key.address_quality == ADDRESS_ESTIMATED &&
	    sample->key.page_miss == PAGE_MISS_NOT_PRESENT) {
		sample->key.address_quality = ADDRESS_UNKNOWN;
		sample->key.page_miss = PAGE_MISS_ADDRESS_OVERWRITTEN;
		sample->address = 0;
	}
}

enum {
	REGION_SLICES = 512,
	STACK_DEPTH = 128,
	STACK_CUT = 1, /* in place of a caller: frames are missing here */
};

static inline __u32 region_slice(__u64 address, __u32 pmd_shift)
{
	return address >> (pmd_shift - 9) & (REGION_SLICES - 1);
}

struct region_key {
	__u64 start;
	__u64 doubtful_ip; /* keeps heat apart that naming may retract; else 0 */
	__u32 pid, instance;
	__u32 shard;
	__u16 doubtful_op;
	__u16 kind; /* enum region_kind */
};

struct region_value {
	__u64 weight, first_ns;
	__u64 ip; /* the heaviest location, by a running majority vote */
	__u32 votes;
	__u16 ip_flags, code_check; /* of its samples */
	__u32 samples, huge_samples;
	__u32 tlb_miss_samples, tlb_measured_samples;
	struct tlb_cycles tlb_cycles;
	__u64 touched[REGION_SLICES / 64];
};
_Static_assert(sizeof(struct region_value) == 144, "shared layout");

static inline struct region_key region_key_of(const struct sample *sample, __u32 pmd_shift)
{
	int is_doubtful = sample->key.flags & SAMPLE_DOUBTFUL;

	return (struct region_key){ .start = sample->address >> pmd_shift << pmd_shift,
				    .doubtful_ip = is_doubtful ? sample->key.ip : 0,
				    .pid = sample->key.pid,
				    .instance = sample->key.instance,
				    .doubtful_op = is_doubtful ? sample->key.op : 0 };
}

static inline void region_add_translation(struct region_value *region, const struct sample *sample,
					  __u32 pmd_shift)
{
	struct tlb_cycles *cycles = &region->tlb_cycles;
	__u64 waited = (sample->latency_cycles ?: CACHE_HIT_CYCLES) + sample->tlb_refill_cycles;
	int missed = sample->tlb_hit == ANSWER_NO;

	__sync_fetch_and_add(&region->tlb_measured_samples, 1);
	__sync_fetch_and_add(&region->tlb_miss_samples, missed);
	if (sample->key.page_shift >= pmd_shift || sample->key.op == OP_STORE)
		return;
	__sync_fetch_and_add(&cycles->all, waited);
	__sync_fetch_and_add(&cycles->missed, waited * missed);
	__sync_fetch_and_add(&cycles->timed, waited * sample->tells_tlb_refill);
	__sync_fetch_and_add(&cycles->refill, sample->tlb_refill_cycles);
}

/* A race between two CPUs can lose a vote or a bit, and never a count. */
static inline void region_add_sample(struct region_value *region, const struct sample *sample,
				     __u32 pmd_shift)
{
	__u32 slice = region_slice(sample->address, pmd_shift), votes = region->votes;

	if (sample->tlb_hit != ANSWER_UNKNOWN)
		region_add_translation(region, sample, pmd_shift);
	if (sample->key.flags & SAMPLE_BESIDE)
		return;
	__sync_fetch_and_add(&region->samples, 1);
	__sync_fetch_and_add(&region->weight, sample->weight);
	if (sample->key.page_shift >= pmd_shift)
		__sync_fetch_and_add(&region->huge_samples, 1);
	region->touched[slice / 64] |= 1ULL << slice % 64;
	if (!votes) {
		region->ip = sample->key.ip;
		region->ip_flags = sample->key.flags;
		region->code_check = sample->code_check;
	}
	region->votes = region->ip == sample->key.ip ? votes + 1 : votes - 1;
}

/* Return addresses, nearest first and kernel before user. A zero ends them. */
struct stack {
	__u64 callers[STACK_DEPTH];
	/* Which files BPF took the IP and the callers to be in; 0 where it used no rules. */
	__u32 ip_check, callers_check;
};

enum {
	COUNTERS_BESIDE = 2, /* add it to the generation, for the samples with SAMPLE_BESIDE */
};

/* Per CPU and generation. taken = samples in the count map + lost. */
struct counters {
	__u64 taken;
	__u64 lost[LOSS_COUNT];
	__u64 lost_region_samples, lost_line_samples, lost_stacks;
	__u64 unstreamed; /* counted, but the ring had no room for --samples */
	__u64 inserted;	  /* new entries of the count map */
	__u64 run_ns;	  /* spent on these samples */
};

enum ring_record_kind {
	RING_PROCESS, /* the first sample of a process: look at it before it is gone */
	RING_MISS,    /* a timer sample with no recipe yet, for the loader to count */
	RING_SAMPLE,  /* a copy of a counted sample, for --samples */
	RING_FILLING, /* the count map wants an early drain */
	RING_STACK,   /* a struct stack_miss */
};

/* What BPF reads of a process at its first sample. /proc would cost far more, and come too late. */
struct process_facts {
	__u64 start_ns;	  /* since boot */
	__u64 heap_start; /* 0 in the middle of an exec */
	__u64 cgroups;	  /* a hash of its cgroups in all hierarchies */
	__u8 is_headless; /* its main thread has exited */
	__u8 is_in_exec;
	__u16 exec_id; /* the kernel's count of its execs and its ancestors' */
	/* The first of the line of parents that run its executable; perhaps itself. */
	__u32 founder_pid;
	__u64 founder_start_ns;
	char founder_comm[16];
};

enum {
	MISS_OBJECTS = 12,
};

/* What goes up the ring buffer. Only a miss has the members after `sample`. */
struct ring_record {
	__u32 kind;
	__u32 patience_ns;	      /* how long a miss may wait for the loader */
	char comm[16];		      /* with RING_PROCESS */
	struct process_facts process; /* likewise */
	struct sample sample;

	__u64 task;	      /* for a later look-up in its page tables */
	__u64 return_address; /* if the function turns out to have no frame */
	__u64 scope;	      /* of its recipe and its script. No worker may see it */
	struct code_window window;
	__u64 registers[RECIPE_REGISTERS];
	struct surroundings surroundings;
	__u64 script_key;
	struct condition_flags flags;
	__u8 unused[6];

	/* Only in a process that has an object rule: what its registers pointed to. */
	__u64 object_count;
	struct object_rule rule;
	struct seen_object objects[MISS_OBJECTS];
};

enum {
	SHORT_RECORD_BYTES = __builtin_offsetof(struct ring_record, task),
	MISS_RECORD_BYTES = __builtin_offsetof(struct ring_record, rule),
	RECIPE_WAYS = 4,
	OBJECT_RULES = 2048,
	PROCESS_SLOTS = 4096,
	PUBLISHED_RANGES = 7,
};

/*
 * The loader writes recipes straight into mapped memory. `check` is key_in_scope() XOR the
 * recipe's words, so a half-written entry matches nothing.
 */
struct recipe_entry {
	__u64 check;
	union {
		struct recipe recipe;
		__u64 words[3];
	};
};

struct recipe_set {
	struct recipe_entry ways[RECIPE_WAYS];
};

/* An entry lies in one of two sets: `choice` is 0 or 1. */
static inline __u32 recipe_set_index(__u64 code_hash, unsigned int choice, __u32 set_mask)
{
	return code_hash >> 32 * choice & set_mask;
}

static inline __u64 recipe_entry_hash(const struct recipe_entry *entry)
{
	return entry->check ^ entry->words[0] ^ entry->words[1] ^ entry->words[2];
}

struct address_range {
	__u64 start, end;
};

/* Two busy processes that share a slot must not send a record with every sample. */
#define SLOT_TENURE_NS 250000000ULL

/* Indexed by pid % PROCESS_SLOTS. BPF claims a slot, and the loader fills in the hottest mappings.
 */
struct process_slot {
	__u32 pid, instance;
	__u64 claimed_ns;
	struct address_range ranges[PUBLISHED_RANGES];
};
_Static_assert(sizeof(struct process_slot) == 128, "shared layout");
