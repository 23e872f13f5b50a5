/*
 * The one data model: what a run measured, with every name resolved. A live run, a snapshot and a
 * perf.data file all become one of these, and nothing above this layer sees anything else.
 *
 * Records refer to each other by table id, and 0 means unknown. In each record the members before
 * the blank line are its key; keys have no hidden padding.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "tlb_cycles.h"
#include "util/names.h"
#include "util/table.h"
#include "util/vec.h"
#include "vocabulary.h"

enum unit {
	UNIT_CPU_TIME, /* weights are nanoseconds */
	UNIT_ACCESSES,
	UNIT_FAULTS,
	UNIT_EVENTS, /* of whatever else a perf.data file sampled. Its run has no source */
};

/* Whether its shares tell what a program waits on. */
static inline bool unit_tells_cost(enum unit unit)
{
	return unit == UNIT_CPU_TIME || unit == UNIT_ACCESSES;
}

/* What happened on the whole machine during a run. */
struct thp_counts {
	uint64_t faults, fallbacks; /* that got a huge page; that wanted one and got none */
	uint64_t splits;	    /* of a huge page's mapping into base pages */
	uint64_t compaction_stalls;
};

/* taken = the samples in rows + lost */
struct sample_counts {
	uint64_t taken, in_bpf, lost[LOSS_COUNT];
};

/* A PMU that ran beside the timer. Its samples are in `pmu_rows`, and weigh accesses. */
struct pmu_run {
	enum source source; /* 0 if there was none */
	uint32_t frequency_hz;
	uint64_t period;
	struct sample_counts counts;
	uint64_t contended_samples; /* with a HITM or a peer snoop */
};

/* One sampled interval on one machine. */
struct profile_run {
	name_id host, boot_id, kernel, cpu_model;
	name_id source_note;		 /* what its sources lack, and why */
	name_id thp_enabled, thp_defrag; /* the machine's modes, such as "madvise" */
	name_id thp_shmem;
	uint32_t tlb_entries; /* of the last-level data TLB; 0 if unknown */
	enum arch arch;
	enum source source;
	enum unit unit;
	uint32_t cpus, nodes;
	uint32_t frequency_hz; /* 0 with a fixed period */
	uint64_t period;
	uint64_t start_unix_ns, duration_ns;
	uint64_t base_page_bytes, pmd_page_bytes, cache_line_bytes;
	union {
		struct sample_counts counts;
		struct {
			uint64_t taken, in_bpf, lost[LOSS_COUNT];
		};
	};
	struct pmu_run pmu;
	uint64_t lost_process_records; /* announcements of mappings and processes */
	uint64_t lost_region_samples, lost_line_samples; /* in rows, but not in those tables */
	uint64_t own_cpu_ns, own_peak_bytes;
	struct thp_counts thp;
	/* The pool of the default size, and its pages that nobody claims. */
	uint64_t hugetlb_page_bytes, hugetlb_pages, spare_hugetlb_pages;
	uint8_t counts_thp;	   /* those above were read */
	uint8_t tells_kernel_work; /* its rows have that fact */
	uint8_t whole_command;	   /* enum answer: it sampled just a command, from start to end */
	/* No snapshot holds these four. */
	uint8_t is_continuation; /* it is not the first of its snapshot */
	uint8_t is_undated;	 /* its time is that of its file, or of its reading */
	uint8_t is_of_stores;	 /* all its events counted stores, so these have their weight */
	uint8_t is_from_beside;	 /* CHOOSE_PMU made it */
};

/* The parts of a region whose use is told apart: its base pages, or 512ths if those are larger. */
static inline uint32_t run_region_parts(const struct profile_run *run)
{
	uint64_t pages = run->pmd_page_bytes / (run->base_page_bytes ?: 1);

	return pages >= 16 && pages < 512 ? pages : 512;
}

struct profile_process {
	name_id host, boot_id;
	uint32_t pid;
	name_id comm;
	name_id cgroup, container, pod;
	uint32_t exec_count;  /* the kernel's, which all runs agree on; else of those that we saw */
	uint64_t start_ticks; /* as in /proc/PID/stat; 0 if it was gone before we looked */

	uint8_t thp_disabled; /* enum answer: by prctl */
	uint8_t forks;	      /* enum answer: it forked, with no exec, while we watched */
	uint8_t runtime;      /* enum runtime */
	uint64_t resident_bytes, huge_bytes; /* 0 if they were not read */
	uint64_t measured_unix_ns;	     /* 0 stands for the profile's end */
	name_id service;		     /* read it through profile_service() */
	/* Of its family: the first of its line of parents that run its executable. 0 if unknown. */
	uint32_t founder_pid;
	uint64_t founder_start_ticks;
	uint64_t family_page_table_bytes;     /* of all that family, sampled or not; or 0 */
	uint64_t heap_start;		      /* children that made no exec share it; or 0 */
	uint64_t first_unix_ns, last_unix_ns; /* bounds of its runs; 0 stands for the profile's */
	uint64_t turn_ns;   /* how long its main thread has run at a time, on average; or 0 */
	uint32_t threads;   /* 0 if they were not counted */
	uint8_t has_ended;  /* by the end of its last run */
	uint8_t is_pooled;  /* a merge gave it the samples of siblings. No snapshot holds this */
	uint8_t runs_now;   /* it was just seen to. No snapshot holds this */
	uint64_t cow_bytes; /* of all its mappings. No snapshot holds this */
};

/* Something that holds code. */
struct profile_image {
	name_id path;	  /* the `dso` key is its last component; "[kernel]", "[jit]", "[vdso]" */
	name_id build_id; /* hex */
	uint8_t kind;	  /* enum image_kind */
	uint8_t arch;
	uint8_t unused[2];

	name_id debug_package; /* to install, if it lacked debug info and had many samples */
};

/* A member of a type. Nested members are flattened, in order, after the one that holds them. */
struct profile_member {
	name_id path; /* as the `field` key: "box.high.y", "slots[].key" */
	name_id type_name;
	uint64_t offset, bytes;	       /* inside an array, those of its first element */
	uint8_t depth;		       /* 0 for a direct member */
	uint8_t bit_offset, bit_count; /* from `offset`; 0 bits unless it is a bit-field */
	uint8_t unused[5];
};

struct profile_type {
	name_id name;	      /* "struct order", "account_t", "unsigned long" */
	uint32_t layout_hash; /* keeps two types of one name apart */
	uint64_t bytes;

	uint32_t first_member, member_count; /* in profile.members, from 0; none for a scalar */
};

/* One level of inlining at a code location. */
struct profile_frame {
	name_id function, file;
	uint32_t line;
	uint32_t outer; /* the frame that this one is inlined into */
};

enum site_kind {
	SITE_TIMER,  /* the IP follows the access */
	SITE_EXACT,  /* the IP is the access */
	SITE_RETURN, /* a return address */
	SITE_SOURCE, /* as SITE_TIMER, for the side that a string move reads */
};

/* A code location, and the data that it touches. The whole record is its key. */
struct profile_site {
	uint64_t offset;      /* of the sampled IP: in the file, or an address for other images */
	uint64_t type_offset; /* of the accessed byte; inside an array, in its first element */
	uint32_t image;
	name_id symbol;		/* the ELF function, demangled */
	uint32_t symbol_offset; /* of the sampled IP */
	uint32_t frame;		/* innermost, of the accessing instruction */
	uint32_t type;
	name_id field, variable;
	int32_t stride_bytes; /* with PATTERN_STRIDE and PATTERN_RUNS */
	uint16_t access_bytes;
	uint8_t kind;	     /* enum site_kind */
	uint8_t op;	     /* enum access_op, as decoded */
	uint8_t type_miss;   /* enum type_miss */
	uint8_t pattern;     /* enum access_pattern */
	uint8_t type_from;   /* enum type_from */
	uint8_t return_slot; /* enum return_slot */
	name_id via;	     /* the field or global that held the pointer */
	name_id companions;  /* see companions.h */
	uint16_t wave;	     /* nearby loads of one wave can wait at the same time; or 0 */
	uint8_t unused[6];
};

/* A call stack, from the nearest caller outwards. */
struct profile_stack {
	uint32_t site;	/* SITE_RETURN; with no image and no symbol, it stands for missing frames */
	uint32_t outer; /* the rest of the stack */
};

enum mapping_flag {
	MAPPING_WRITE = 1 << 0,
	MAPPING_EXEC = 1 << 1,
	MAPPING_SHARED = 1 << 2,
	MAPPING_FILE = 1 << 3,
	MAPPING_HUGETLB = 1 << 4,
	MAPPING_MEASURED = 1 << 5, /* the flags below and the byte counts were read */
	MAPPING_THP_ELIGIBLE = 1 << 6,
	MAPPING_MADV_HUGEPAGE = 1 << 7,
	MAPPING_MADV_NOHUGEPAGE = 1 << 8,
	MAPPING_FILE_BACKED = 1 << 9, /* its pages are a file's, or shared memory */
	MAPPING_MISALIGNED = 1 << 10, /* its address and file offset differ within a region */
	MAPPING_THREAD_STACK =
		1 << 11, /* its samples showed that, whether or not it was measured */
};

struct profile_mapping {
	uint64_t start; /* 0 for the kernel's memory */
	uint32_t process;
	name_id name; /* a path, "[heap]", "[stack]", "[anon]", "[shared]", "[kernel]" */

	uint64_t end;
	uint64_t resident_bytes, huge_bytes;
	uint64_t measured_unix_ns;	     /* as in profile_process */
	uint32_t flags;			     /* enum mapping_flag */
	uint64_t cow_bytes;		     /* as in profile_extent */
	uint64_t lazy_free_bytes;	     /* resident, but given up with MADV_FREE */
	uint64_t device, inode, file_offset; /* of a file or shared memory; 0 if unknown */
};

/* A stretch of regions that are alike in how much of them is resident, huge and copy-on-write. */
struct profile_extent {
	uint64_t start;
	uint32_t process, unused;

	uint64_t end, resident_bytes, huge_bytes, measured_unix_ns;
	uint64_t cow_bytes;   /* resident, but copy-on-write: a collapse would not free them */
	uint8_t cow_measured; /* older snapshots lack the count */
};

/* The time of one random access to a working set, on base pages and on huge ones. */
struct profile_calibration {
	name_id host, cpu_model;
	uint64_t footprint_bytes;

	uint32_t chase_base_ps, chase_huge_ps, gather_base_ps, gather_huge_ps;
};

/* Where the data came from. All zero when the source does not measure it. */
struct memory_source {
	uint8_t level;	 /* enum memory_level */
	uint8_t hit;	 /* enum answer */
	uint8_t remote;	 /* enum answer */
	uint8_t hops;	 /* plus 1 */
	uint8_t tlb_hit; /* enum answer */
	uint8_t snoop;	 /* enum snoop */
	uint8_t locked;	 /* enum answer */
};

/* What is known of an access and its page. Sizes are powers of two; shift 0 is unknown. */
struct access_facts {
	uint16_t node; /* plus 1 */
	uint8_t op;    /* enum access_op */
	uint8_t address_quality;
	uint8_t page_shift, page_size_from, page_miss, backing;
	uint8_t code_page_shift, tlb_page_shift;
	struct memory_source memory;
	uint8_t kernel_work; /* enum kernel_work */
	uint8_t locality;    /* enum locality */
	uint8_t unused;
};

struct totals {
	uint64_t samples, weight;
	uint64_t latency_cycles, latency_samples; /* summed over the samples that have one */
	/*
	 * What does not add up with `weight`: that of stores under PEBS, and in a query that joins
	 * them, that of a PMU's samples beside the timer's.
	 */
	uint64_t weight_apart;
};

/* The class in the accessed object's header. It is the row's type where the site has none. */
struct profile_own_type {
	uint64_t type_offset;
	uint32_t type; /* never 0 */
	name_id field;
};

struct profile_row {
	uint32_t run; /* index in profile.runs, plus 1 */
	uint32_t process, site, stack, mapping;
	uint32_t own_type; /* read it through profile_row_data() */
	struct access_facts facts;
	uint32_t unused;

	struct totals totals;
};

/* Heat of one PMD-sized stretch of a process's address space. */
struct profile_region {
	uint64_t start;
	uint32_t process;
	uint32_t kind; /* enum region_kind */

	uint64_t samples, weight;
	uint64_t huge_samples; /* of those, on a PMD-sized page or a larger one */
	uint64_t tlb_miss_samples, tlb_measured_samples; /* a PMU's, also beside the timer */
	struct tlb_cycles tlb_cycles;
	uint32_t site;		/* its heaviest code location */
	uint32_t touched_pages; /* distinct run_region_parts() that samples fell in */
	uint64_t touch_samples; /* the samples that `touched_pages` was counted over */
};

#define LINE_CPU_UNKNOWN UINT16_MAX

/* What other CPUs wrote to the 64 bytes around an access, at the moments of its samples. */
struct line_changes {
	uint64_t watched;     /* the samples at which that could be seen */
	uint64_t changed;     /* of those, the ones at which some byte changed */
	uint64_t overwritten; /* and at which an accessed one did */
	uint64_t bytes;	      /* a bit for each that ever did */
	uint64_t late;	      /* samples that got their address after that moment */
};

/* Accesses to a cache line that several threads use. */
struct profile_line_access {
	uint64_t address; /* of the byte */
	uint32_t process, tid, site;
	uint16_t cpu;	   /* LINE_CPU_UNKNOWN where a recording lacks it */
	uint16_t cpu_node; /* plus 1 */
	uint8_t op, snoop, remote;
	uint8_t unused[5];

	struct totals totals;
	struct line_changes changes;
};

struct profile {
	struct names names;
	VEC(struct profile_run) runs;
	VEC(struct profile_member) members;
	/* Each holds the struct of its name. */
	struct table processes, images, types, frames, sites, stacks, mappings, own_types;
	struct table rows, regions, extents, calibrations, line_accesses;
	struct table pmu_rows, pmu_line_accesses; /* see profile/pmu.h */
	struct names *joined_names; /* values of the `data` key, made as they are read */
};

/*
 * What to load or merge, so that a day of snapshots fits in little time and memory. Runs,
 * processes, images, types, sites and mappings always come.
 */
enum profile_part {
	PART_ROWS = 1 << 0,
	PART_TIMES = 1 << 1,   /* without it, a merge joins the rows of like runs */
	PART_FRAMES = 1 << 2,  /* without it, no site has a frame */
	PART_STACKS = 1 << 3,  /* without it, no row has a stack */
	PART_MEMBERS = 1 << 4, /* without it, no type has members, and no site companions */
	PART_REGIONS = 1 << 5, /* with extents and calibrations */
	PART_LINES = 1 << 6,
	PART_OFFSETS =
		1 << 7,	   /* without it, a site may lack its offsets, width, kind and operation */
	PART_PMU = 1 << 8, /* the samples of a PMU beside the timer */
	PART_ALL = (1 << 9) - 1,
};

/* Which samples the shares are to be of. These go with the parts, to profile_choose_samples(). */
enum sample_choice {
	CHOOSE_PMU = 1 << 16,	 /* a PMU's, where one ran beside the timer */
	CHOOSE_SNOOPS = 1 << 17, /* the same, if all inputs have one and it has seen contention */
	CHOOSE_STORES = 1 << 18, /* stores alone */
};

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);

static inline void profile_drop(struct profile **profile)
{
	profile_destroy(*profile);
}

#define scoped_profile __attribute__((cleanup(profile_drop))) struct profile

/* Interns a type. `type->member_count` members are copied if it is new. */
uint32_t profile_add_type(struct profile *profile, const struct profile_type *type,
			  const struct profile_member *members);

static inline name_id profile_name(struct profile *profile, const char *text)
{
	return names_add(&profile->names, text);
}

static inline const char *profile_text(const struct profile *profile, name_id id)
{
	return names_text(&profile->names, id);
}

/* A snapshot from before services were recorded has only names to go by. */
static inline name_id profile_service(const struct profile_process *process)
{
	return process->service ?: process->container ?: process->comm;
}

/* Whether the access at this site steps through memory, many times to a page. */
bool site_is_sequential(const struct profile *profile, uint32_t site, uint64_t page_bytes);

/* The data that a row's samples accessed. */
struct row_data {
	uint64_t offset; /* in the type */
	uint32_t type;
	name_id field;
	uint8_t miss; /* enum type_miss */
};

/* By its site's type, or else by the row's own. */
static inline struct row_data profile_row_data(const struct profile *profile,
					       const struct profile_row *row)
{
	const struct profile_own_type *own = table_at(&profile->own_types, row->own_type);
	const struct profile_site *site = table_at(&profile->sites, row->site);

	if (own && !(site && site->type))
		return (struct row_data){ own->type_offset, own->type, own->field, 0 };
	if (site)
		return (struct row_data){ site->type_offset, site->type, site->field,
					  site->type_miss };
	return (struct row_data){ 0 };
}

/* "struct order.qty", or for a scalar "long (total)". Only `type` is needed. The caller frees it.
 */
char *typed_data_name(const char *type, const char *field, const char *variable);

static inline void totals_add(struct totals *sum, const struct totals *more)
{
	sum->samples += more->samples;
	sum->weight += more->weight;
	sum->latency_cycles += more->latency_cycles;
	sum->latency_samples += more->latency_samples;
	sum->weight_apart += more->weight_apart;
}

static inline void line_changes_add(struct line_changes *sum, const struct line_changes *more)
{
	sum->watched += more->watched;
	sum->changed += more->changed;
	sum->overwritten += more->overwritten;
	sum->bytes |= more->bytes;
	sum->late += more->late;
}

static inline void line_access_add(struct profile_line_access *sum,
				   const struct profile_line_access *more)
{
	totals_add(&sum->totals, &more->totals);
	line_changes_add(&sum->changes, &more->changes);
}
