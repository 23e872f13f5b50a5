/* Cache lines that CPUs take from each other: which fields, whose accesses, and what to do. */
#pragma once

#include "profile/profile.h"

enum sharing_evidence {
	EVIDENCE_AUTO,
	EVIDENCE_HITM,	/* loads that found the line modified in another cache */
	EVIDENCE_PEER,	/* loads that another core's cache served */
	EVIDENCE_TIMER, /* CPU time of several threads on one line, of which one writes */
};

enum sharing_kind {
	SHARING_UNKNOWN, /* snoops, but samples of only one thread */
	SHARING_FALSE,
	SHARING_TRUE,
};

/* Samples. One that both reads and writes is a store. */
struct sharing_counts {
	struct totals totals;
	uint64_t loads, stores;
	uint64_t local, remote; /* snoops of the kind that is the evidence */
};

typedef VEC(uint32_t) number_set; /* ascending */

struct sharing_users {
	number_set threads, cpus, nodes;
	bool has_more_threads; /* and maybe processes, whose numbers a long merge has not kept */
};

struct sharing_code {
	uint32_t site;
	struct sharing_counts counts;
};

/* The accesses that start at one byte of a line. */
struct sharing_field {
	uint32_t offset, bytes; /* in the line */
	uint32_t site;		/* the one that names it: type, field and variable */
	bool truly_shared;	/* several threads use these very bytes, and they are written */
	struct sharing_counts counts;
	struct sharing_users users;
	VEC(struct sharing_code) code; /* heaviest first */
};

struct sharing_line {
	uint64_t address;
	uint32_t process; /* with kernel or shared memory, the one with the most samples */
	number_set pids;
	enum sharing_kind kind;
	double percent; /* of all such snoops, or under the timer of all CPU time */
	struct sharing_counts counts;
	struct sharing_users users;
	VEC(struct sharing_field) fields; /* by offset */
	char *fix;
};

struct sharing {
	enum sharing_evidence evidence;
	uint32_t line_bytes;
	bool measured;	      /* the samples can show this evidence at all */
	bool stores_measured; /* without a store event, 0 stores says nothing */
	uint64_t samples, lost_samples;
	uint64_t local, remote;		/* snoops in the whole profile */
	VEC(struct sharing_line) lines; /* most contended first */
};

struct sharing_options {
	enum sharing_evidence evidence; /* of a hardware source; the timer has only its own */
	uint32_t line_bytes;		/* 0: the machine's */
};

/* The result refers to `profile` by ids. Release it with sharing_free(). */
void sharing_find(const struct profile *profile, const struct sharing_options *options,
		  struct sharing *sharing);
void sharing_free(struct sharing *sharing);

/* As in JSON: "hitm", "false-sharing"; NULL for SHARING_UNKNOWN. */
const char *sharing_evidence_name(enum sharing_evidence evidence);
const char *sharing_kind_name(enum sharing_kind kind);
/* "struct stats.hits", a variable's name, or "offset 8". The caller frees it. */
char *sharing_field_label(const struct profile *profile, const struct sharing_field *field);
/* The fix for a line, in a sentence. The caller frees it. */
char *sharing_fix(const struct profile *profile, const struct sharing_line *line,
		  uint32_t line_bytes);
