/* What a worker is asked about a running process's runtime, and what it answers. */
#pragma once

#include "protocol/site_map.h"
#include "runtime/reader.h"

enum {
	RUNTIME_JOB_QUESTIONS = 512, /* of each kind */
};

/*
 * It comes with the descriptor of the runtime's binary. Unless `process_id` is 0, which asks only
 * for the binary's kind, a MESSAGE_ANSWER with the descriptor of the process's memory follows.
 */
struct runtime_job {
	uint64_t process_id;
	uint64_t code_address, code_offset; /* of a mapping of that binary */
	uint32_t class_count, place_count;
	struct class_key classes[RUNTIME_JOB_QUESTIONS];
	struct runtime_place {
		uint64_t address;
		uint32_t kind;	     /* enum site_kind */
		uint32_t code_check; /* as in a sample; an answer has it as its key's data_low */
	} places[RUNTIME_JOB_QUESTIONS];
};

/* As in class_layout. */
struct class_answer {
	uint32_t type; /* 0 if that was no class */
	uint32_t element_bytes, header_at, covers_front;
};

/* A class_answer for each class follows, and then a site map with their types and the places. */
struct runtime_reply {
	int32_t error; /* as from runtime_ops.open */
	uint32_t kind; /* enum reader_kind */
	struct runtime_facts facts;
};

/* The member that stands for what lies before an object. */
#define FRONT_MEMBER "(front)"
