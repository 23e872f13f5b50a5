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
	SHARING_UNKNOWN, /* samples of only one thread, or too few on each field */
	SHARING_FALSE,
	SHARING_TRUE,
};

/* Samples. One that both reads and writes is a store. */
struct sharing_counts {
	struct totals totals;
	uint64_t loads, stores;
	uint64_t local, remote;			      /* snoops of the kind that is the evidence */
	uint64_t watched, changed, overwritten, late; /* as in struct line_changes */
};

typedef VEC(uint32_t) number_set; /* ascending */

struct sharing_users {
	number_set threads, cpus, nodes;
	bool has_more_threads; /* and maybe processes, whose numbers a long merge has not kept */
};

struct sharing_code {
	uint32_t site;
	uint32_t stack; /* of a library's code: its usual caller on this line, or 0 */
	struct sharing_counts counts;
};

typedef unsigned __int128 byte_mask; /* a bit for each byte of a line */

struct sharing_name {
	uint32_t type;
	name_id field, variable;
	int64_t object_offset; /* in the line, of the start of that type */
};

/* The accesses that start at one byte of a line; or bytes that were only seen to change. */
struct sharing_field {
	uint32_t offset, bytes; /* in the line */
	struct sharing_name name;
	char *label;	       /* as its user wrote it: "Cache.mu". NULL if it has no name */
	int64_t object_offset; /* in the line, of the object that the label is about */
	size_t owner_length;   /* of the label's struct; 0 if it is no member of one */
	char *likely_label;    /* where the label is only a library's type; or NULL */
	byte_mask saw_changed; /* at its own samples */
	bool was_changed;      /* by another CPU, while the line was watched */
	bool truly_shared;     /* several threads use these very bytes, and they are written */
	struct sharing_counts counts;
	struct sharing_users users;
	VEC(struct sharing_code) code; /* heaviest first */
};

struct sharing_line {
	uint64_t address;
	uint32_t process; /* with kernel or shared memory, the one with the most samples */
	number_set pids;
	enum sharing_kind kind;
	bool is_used_in_turns; /* nobody wrote it while a thread was on it, as under a lock */
	double percent;	       /* of all such snoops, or under the timer of all CPU time */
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
	/* Lines that are left out, since their threads took turns and contended for nothing. */
	uint64_t lines_in_turns;
	double percent_in_turns;
	VEC(char *) doubts; /* sentences on what the samples could not show */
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
