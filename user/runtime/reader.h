/* Chooses the reader for a binary's runtime, and holds each question to its bounds. */
#pragma once

#include "debuginfo/elf_file.h"
#include "runtime/runtime.h"

/* Where a process has several, the last counts: nearly every runtime is a C++ program too. */
enum reader_kind {
	READER_NONE,
	READER_RTTI,
	READER_CPYTHON,
	READER_V8,
	READER_HOTSPOT,
	READER_KINDS,
};

/* Set `remote.read` and `remote.context`, and zero the rest. */
struct reader {
	struct remote remote;
	const struct runtime_ops *ops; /* NULL unless it is open */
	void *state;
	struct runtime_facts facts;
};

enum reader_kind reader_kind_of(const struct elf_file *file);
/* The code at `file_offset` of the file is mapped at `address`. As runtime_ops.open. */
int reader_open(struct reader *reader, const struct elf_file *file, uint64_t address,
		uint64_t file_offset);
void reader_close(struct reader *reader);

/* On failure these leave their result empty. */
bool reader_class(struct reader *reader, const struct class_key *key, struct class_layout *layout);
bool reader_code(struct reader *reader, uint64_t address, struct code_frames *code);
