/* Functions, instruction by instruction, with the samples that waited on each and their data. */
#pragma once

#include "profile/query.h"
#include "protocol/listing.h"

/* Why a function has only its sampled locations, and no instructions. */
enum code_miss {
	CODE_MISS_NONE,
	CODE_MISS_NO_FILE, /* JIT code, or the vDSO */
	CODE_MISS_MISSING,
	CODE_MISS_OTHER_BUILD,
	CODE_MISS_OTHER_BOOT,
	CODE_MISS_PRIVILEGES,
	CODE_MISS_UNDECODED,
};

enum source_miss {
	SOURCE_MISS_NONE,
	SOURCE_MISS_NO_CODE, /* with no binary, nothing tells whose debug info named the file */
	SOURCE_MISS_MISSING,
	SOURCE_MISS_DENIED,
	SOURCE_MISS_NOT_TEXT,
};

struct annotated_file {
	name_id name; /* as in the debug info */

	name_id path; /* where it was read, or sought */
	enum source_miss miss;
	bool is_newer; /* than the binary */
};

struct annotated_line {
	name_id file;
	uint32_t number;

	name_id text; /* 0 if it was not read */
	struct totals totals;
	/* Of the instructions whose home it is, and the index of the heaviest of those. */
	struct totals home_totals;
	uint32_t heaviest_insn;
};

struct annotated_insn {
	uint64_t address, target;
	name_id text;	/* 0 with no code */
	uint32_t site;	/* its symbol, offset and frames */
	uint32_t frame; /* the one that stands for it: the innermost in the user's own source */
	uint32_t line;	/* of that frame, in annotated_function.lines; or 0 */
	uint32_t home; /* likewise, of the call in the function's own file that it was inlined at */
	/* For the values of keys: its heaviest row, or one that has nothing but its site. */
	struct profile_row row;
	struct totals totals;
	struct query *samples;	/* by data, page size and locality; NULL with none */
	struct query *measured; /* a PMU's, also beside the timer, by level and TLB; or NULL */
	struct totals before;	/* sampled here, with no one instruction that they waited on */
	uint8_t before_miss;	/* enum type_miss, of those */
	bool follows_gap;	/* it is not the next in memory after the one before */
};

struct annotated_function {
	uint32_t image;
	name_id symbol;
	name_id inlined;   /* if set, only the instructions of this function's copies are here */
	name_id directory; /* of its build */
	uint64_t entry;
	enum code_miss miss;
	bool is_partial; /* as in struct listing */
	struct totals totals;
	VEC(struct annotated_insn) insns; /* the part with the entry first, then by address */
	struct table lines, files;
};

/* Its ids are those of `profile`, which has just the rows of the wanted functions. */
struct annotation {
	struct profile *profile;
	struct query *all; /* the samples that passed --where */
	bool (*is_wanted)(void *context, const char *name);
	void *context;
	VEC(struct annotated_function) functions;
};

typedef VEC(uint32_t) site_list;

/* The sampled sites of an image that are in a wanted function, in order of offset. */
site_list annotation_sites(const struct annotation *annotation, uint32_t image);
/*
 * Adds the functions of those sites. The listings' waits refer to them by index, and those that no
 * listing has are added with the reason `miss`.
 */
void annotation_add(struct annotation *annotation, const site_list *sites,
		    const struct listing *listings, size_t listing_count, enum code_miss miss);
/* Puts the heaviest first, and gives each its lines and files. Their text is left to the caller. */
void annotation_finish(struct annotation *annotation);
void annotation_clear(struct annotation *annotation);
