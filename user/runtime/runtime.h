/*
 * What a language's runtime knows of its objects and its compiled code. Each has one reader, which
 * runs in the worker and sees nothing but the runtime's exported symbols and the process's memory.
 * Only names of classes, fields, methods and source files may leave a reader, never a value.
 */
#pragma once

#include "objects.h"
#include "runtime/remote.h"
#include "util/vec.h"

struct exported {
	char *name;
	uint64_t address, bytes;
};

/* The symbols that a reader asked for, at their addresses in the process. */
struct exports {
	VEC(struct exported) symbols;
};

/* 0 if there is none. */
uint64_t exports_find(const struct exports *exports, const char *name);

enum {
	RUNTIME_MAX_AREAS = 8,
	RUNTIME_MAX_FIELDS = 1024, /* of one class; later ones are dropped */
	RUNTIME_MAX_FRAMES = 32,
};

/* What a reader learns once of a process. */
struct runtime_facts {
	struct object_rule rule;
	struct runtime_area {
		uint64_t start, end; /* all that is reserved for it */
		char name[32];	     /* as the `mapping` key: "[java heap]" */
	} areas[RUNTIME_MAX_AREAS];
	/* With -ENOTSUP: the cause, and a cure if there is one. "its JVM lacks Klass._name" */
	char problem[160];
};

/* An empty range, or one too many, is dropped. */
void runtime_add_area(struct runtime_facts *facts, const char *name, uint64_t start, uint64_t end);

struct class_field {
	char *name, *type_name;
	uint32_t offset, bytes;
};

/* A zeroed one is empty. It owns its strings. */
struct class_layout {
	char *name;
	uint32_t bytes;		/* of an instance, without elements; 0 if unknown */
	uint32_t element_bytes; /* unless 0, elements of this size follow `bytes` */
	uint32_t header_at;	/* how far into the object this header is, as a second base's is */
	bool covers_front;	/* what lies just before an object belongs to it */
	VEC(struct class_field) fields; /* in any order, with the inherited ones and the header's */
};

/* These copy their strings. `type_name` and `file` may be NULL, and `line` 0. */
void class_layout_add(struct class_layout *layout, const char *name, const char *type_name,
		      uint32_t offset, uint32_t bytes);
/* Adds it only if it lies within the layout's `bytes`, where no field is yet. */
void class_layout_fill(struct class_layout *layout, const char *name, const char *type_name,
		       uint64_t offset, uint32_t bytes);
void class_layout_clear(struct class_layout *layout);

struct code_frame {
	char *function, *file;
	uint32_t line;
};

/* A place in compiled code. A zeroed one is empty. */
struct code_frames {
	uint64_t start; /* of the method's or stub's code */
	VEC(struct code_frame)
	frames; /* innermost first; the last is the method that was compiled */
};

void code_frames_add(struct code_frames *code, const char *function, const char *file,
		     uint32_t line);
void code_frames_clear(struct code_frames *code);

/*
 * An answer counts only if `remote` has not failed. Clear `has_failed` after a read that may fail.
 * A reader's state lasts for many questions and minutes, so what it remembers must be bounded, and
 * checked again where the runtime can free it.
 */
struct runtime_ops {
	const char *mark;	     /* a symbol that only this runtime's binary exports */
	const char *const *prefixes; /* of the symbols that it needs; NULL ends them */
	/* 0; -EAGAIN while the runtime is starting; or -ENOTSUP. On failure it leaves no state. */
	int (*open)(struct remote *remote, const struct exports *exports,
		    struct runtime_facts *facts, void **state);
	void (*close)(void *state);
	/*
	 * False unless that is a class beyond doubt: the address may be any word of the program's.
	 * The caller compares the stamp, before and after.
	 */
	bool (*read_class)(void *state, struct remote *remote, const struct class_key *key,
			   struct class_layout *layout);
	/*
	 * Of the instruction that holds `address`, in anonymous executable memory. For a timer
	 * sample or a return address, the caller has taken 1 off. NULL if it compiles nothing.
	 */
	bool (*read_code)(void *state, struct remote *remote, uint64_t address,
			  struct code_frames *code);
};

extern const struct runtime_ops hotspot_ops, v8_ops, cpython_ops, rtti_ops;
