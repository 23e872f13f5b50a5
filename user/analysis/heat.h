/* Where each process's samples fell, joined to its mappings and to the pages behind them. */
#pragma once

#include "analysis/services.h"

/* Sorted by address. They point into the `heat` that holds them. */
struct region_span {
	const struct profile_region *items;
	size_t count;
};

struct extent_span {
	const struct profile_extent *items;
	size_t count;
};

/*
 * Cost is what accesses are ranked by: CPU time under the timer, and weight times latency under a
 * PMU. Only its ratios within one process mean anything.
 */
struct access_costs {
	double huge;	   /* already on PMD-sized pages or larger ones */
	double sequential; /* on smaller pages, in a loop that steps through them */
	double tlb_hit;	   /* on smaller pages, measured to hit the TLB */
	double scattered;  /* the rest: what huge pages can help */
	double chased;	   /* of `scattered`, where one miss is waited for at a time */
	double cached;	   /* of `scattered`, on too little data to miss */
	double tlb_missed; /* of `scattered`, measured to miss the TLB */
	double kernel;	   /* no access: faults and page-table work that huge pages would spare */
};

/* A file or shared memory. Each of its users has the heat of all, at its own addresses. */
struct memory_object {
	uint64_t device, inode;
	uint64_t scope; /* keeps apart what must not be pooled */
	name_id name, boot_id, host, unused;

	VEC(const struct process_heat *) users; /* the first is the busiest that still ran */
	uint64_t samples, weight;		/* all that its users have, anywhere */
	double page_tables; /* how many processes have their own for it at one time */
	double tlb_sharers; /* how many of them switch so often that they share a TLB; at least 1 */
};

struct mapping_heat {
	struct profile_mapping mapping; /* the union, where it grew or moved while we watched */
	uint64_t samples;		/* data accesses with a known page size */
	struct access_costs costs;
	/* With an address and no page size. They join the rest if the mapping has base pages. */
	struct access_costs unsized;
	union {
		struct region_span regions[REGION_KINDS];
		struct {
			struct region_span data, code, base_faults, huge_faults, other_faults;
		};
	};
	uint64_t region_bytes;
	uint32_t region_parts;		    /* as run_region_parts() gives them */
	struct extent_span extents;	    /* they may leave gaps, where nothing is known */
	const struct memory_object *object; /* NULL for the process's own memory */
	/* Turns its share of this service's time into that of all users of the object. */
	double of_all_users;
};

/* The costs of a process that are in none of its mappings. */
struct other_costs {
	double unplaced; /* loads and stores with no address */
	double unknown;	 /* instructions that may or may not be accesses */
	double unsized;	 /* accesses with an address, and no page size or no mapping */
	double tlb_hit;	 /* the same, but measured to hit the TLB, which is all that matters */
	double kernel[KERNEL_WORK_COUNT];
};

/* One process, or siblings that are pooled. */
struct process_heat {
	const struct profile_process *process;
	const struct service *service;
	VEC(uint32_t) pids; /* those of them that still ran, or else this one's */
	bool is_current;    /* as in service_member */
	bool is_pooled;
	const struct profile_run *run; /* the latest that sampled it */
	uint64_t samples, weight;
	uint64_t sized_samples, huge_samples; /* accesses to its own memory with a page size */
	uint64_t regionless_samples; /* of those, the ones that found the table of regions full */
	uint64_t unplaced_samples;   /* loads and stores with no address */
	double cost;
	struct other_costs other;
	VEC(struct mapping_heat) mappings; /* by address */
};

/* How long before its run its memory was measured. 0 unless the agent recalled the figures. */
static inline uint64_t heat_figures_lead_ns(const struct process_heat *heat)
{
	uint64_t measured_ns = heat->process->resident_bytes ? heat->process->measured_unix_ns : 0;
	uint64_t start_ns = heat->process->first_unix_ns ?: heat->run->start_unix_ns;

	return measured_ns && measured_ns < start_ns ? start_ns - measured_ns : 0;
}

/* It borrows from the profile. */
struct heat {
	const struct profile *profile;
	struct services services;
	VEC(struct process_heat) processes; /* busiest first; none of the kernel's own */
	struct table objects;		    /* of struct memory_object */
	VEC(struct profile_region) regions;
	VEC(struct profile_extent) extents;
	VEC(void *) copies; /* of the regions and extents of objects */
};

void heat_init(struct heat *heat, const struct profile *profile);
void heat_deinit(struct heat *heat);

/* The samples that those in a mapping are a share of. */
static inline uint64_t heat_all_samples(const struct process_heat *process,
					const struct mapping_heat *mapping)
{
	return mapping->object ? mapping->object->samples : process->samples;
}

/* The first of an object's users can judge it for all. */
static inline bool heat_speaks_for(const struct process_heat *process,
				   const struct mapping_heat *mapping)
{
	return !mapping->object || mapping->object->users.items[0] == process;
}

/* What the process's host counted during the runs. False if none of them has the counts. */
bool heat_thp_counts(const struct profile *profile, const struct process_heat *process,
		     struct thp_counts *counts);
/* Its memory is neither a process's own nor a file's on a disk. */
bool mapping_is_shared_memory(const struct profile *profile, const struct profile_mapping *mapping);
double regions_weight(struct region_span regions);
struct region_span regions_within(struct region_span regions, uint64_t start, uint64_t end);
/* Those that overlap the range. */
struct extent_span extents_within(struct extent_span extents, uint64_t start, uint64_t end);

/* What is known of a stretch of one mapping. */
struct heat_cell {
	uint64_t start, end;
	uint64_t samples, huge_samples; /* data accesses, or instruction fetches for code */
	bool measured;			/* the byte counts are known; prorated within an extent */
	uint64_t resident_bytes, huge_bytes;
};

struct heat_cell heat_of_range(const struct mapping_heat *mapping, uint64_t start, uint64_t end);
/* Cuts a mapping into at most `limit` cells of equally many regions. Their number. */
size_t heat_strip(const struct process_heat *process, const struct mapping_heat *mapping,
		  struct heat_cell *cells, size_t limit);
/* Whether those of its samples that are not known to be on huge pages are on base pages. */
bool heat_knows_sizes(const struct mapping_heat *mapping);
/* Whether a mapping is large and busy, or huge, enough to be worth a strip. */
bool heat_is_notable(const struct process_heat *process, const struct mapping_heat *mapping);

static inline uint64_t region_base_samples(const struct profile_region *region)
{
	return region->samples > region->huge_samples ? region->samples - region->huge_samples : 0;
}

static inline uint64_t align_down(uint64_t address, uint64_t bytes)
{
	return address - address % bytes;
}

static inline uint64_t align_up(uint64_t address, uint64_t bytes)
{
	return align_down(address + bytes - 1, bytes);
}
