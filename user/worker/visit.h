/* What a worker knows of one function while it describes the locations in it. */
#pragma once

#include "debuginfo/binary.h"
#include "debuginfo/debug_info.h"
#include "insn/pattern.h"
#include "protocol/job.h"
#include "worker/companion_finder.h"

struct visit {
	struct binary *binary;
	struct typer *typer; /* NULL with EFFORT_NO_DWARF */
	struct profile *store;
	struct symbol symbol; /* of no bytes if there is none */
	name_id name;
	bool is_decoded;
	bool reads_sources; /* its string moves are taken as loads */
	size_t new_sites;   /* of samples */
	struct function *function;
	struct typed_function *typed;
	uint8_t *return_slots; /* by instruction */
	struct pattern_finder patterns;
	struct companion_finder companions;
	struct table inlined_names;
	/* Those of the last site, outermost first. The next shares most of them. */
	struct source_frame frames[SITE_MAP_MAX_FRAMES];
	uint32_t frame_ids[SITE_MAP_MAX_FRAMES];
	size_t frame_count;
};

/* A return address may lie past the end of the function that made the call. */
static inline uint64_t code_offset(const struct site_key *key)
{
	return key->offset - (key->kind == SITE_RETURN);
}

/* Of the function that holds `key`. Names and types go into `store`. */
struct visit begin_visit(struct binary *binary, struct typer *typer, const struct site_key *key,
			 struct profile *store);
void end_visit(struct visit *visit);
/* Turns to the symbol at `address`: the function, or one of its cold parts. */
void enter_part(struct visit *visit, uint64_t address);
bool is_visited(const struct visit *visit, const struct site_key *key);
/* The accessing instruction of a sample at `address`, or NULL and why. */
const struct insn *find_access(struct visit *visit, uint64_t address, enum site_kind kind,
			       enum type_miss *miss);
/* The id of the innermost source frame at `address`. */
uint32_t add_frames(struct visit *visit, uint64_t address);
