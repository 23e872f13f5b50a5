/*
 * CPython's classes, by an object's ob_type. Builds differ in what precedes ob_type, which is
 * probed. What follows it in a type object is fixed by the C API: extensions fill it by position.
 */
#include <errno.h>

#include "runtime/identifier.h"
#include "runtime/runtime.h"

enum {
	WORD = sizeof(uint64_t),
	MAX_HEADER_WORDS = 4,
	MAX_METACLASSES = 8,
	MAX_BASES = 64,
	MAX_NAME_BYTES = 96,
	MAX_INSTANCE_BYTES = 1 << 24,
	MAX_DICT_WORDS = 192, /* in which __module__ is sought */
};

/* Py_TPFLAGS_* */
enum {
	INLINE_VALUES = 1 << 2,
	HEAPTYPE = 1 << 9,
	READY = 1 << 12,
	READYING = 1 << 13,
	HAVE_GC = 1 << 14,
	STACKLESS = 3 << 15, /* never set by CPython */
	LIST_SUBCLASS = 1 << 25,
	TUPLE_SUBCLASS = 1 << 26,
	BYTES_SUBCLASS = 1 << 27,
};

/* PyTypeObject, from ob_type on. */
struct py_type {
	uint64_t ob_type, ob_size, name, basicsize, itemsize;
	uint64_t dealloc_to_as_buffer[15], flags;
	uint64_t doc_to_richcompare[4], weaklistoffset;
	uint64_t iter_to_methods[3], members, getset, base, dict;
	uint64_t descr_get, descr_set, dictoffset;
	uint64_t init_to_bases[6], mro;
	uint64_t cache_to_del[4], version_tag;
};

/* PyMemberDef */
struct py_member {
	uint64_t name;
	uint32_t type, padding;
	uint64_t offset, flags, doc;
};

/* By PyMemberDef.type. */
static const struct member_type {
	const char *name;
	uint32_t bytes;
} member_types[] = {
	{ "short", 2 },
	{ "int", 4 },
	{ "long", 8 },
	{ "float", 4 },
	{ "double", 8 },
	{ "char *", 8 },
	{ "PyObject *", 8 },
	{ "char", 1 },
	{ "signed char", 1 },
	{ "unsigned char", 1 },
	{ "unsigned short", 2 },
	{ "unsigned int", 4 },
	{ "unsigned long", 8 },
	[14] = { "bool", 1 },
	[16] = { "PyObject *", 8 },
	{ "long long", 8 },
	{ "unsigned long long", 8 },
	{ "Py_ssize_t", 8 },
};

struct cpython {
	uint64_t type, object; /* those two classes */
	uint32_t ob_type_at, header_bytes;
	bool is_free_threaded;
};

static bool read_type(const struct cpython *python, struct remote *remote, uint64_t address,
		      struct py_type *type)
{
	return address % WORD == 0 &&
	       remote_read(remote, address + python->ob_type_at, type, sizeof(*type));
}

static uint64_t class_of(const struct cpython *python, struct remote *remote, uint64_t object)
{
	return remote_word(remote, object + python->ob_type_at);
}

static bool is_named(struct remote *remote, const struct py_type *type, const char *wanted)
{
	char name[16];

	return remote_text(remote, type->name, name, sizeof(name)) && same_text(name, wanted);
}

/*
 * `type` is the one object that is its own class. It may not be at the symbol: a program that
 * embeds libpython can have a copy, to which the library's unused one points.
 */
static int find_type(struct cpython *python, struct remote *remote, uint64_t symbol)
{
	bool is_relocated = false;

	for (uint32_t at = WORD; at < MAX_HEADER_WORDS * WORD; at += WORD) {
		uint64_t type = remote_word(remote, symbol + at), its_type;

		if (!remote_read(remote, type + at, &its_type, WORD))
			continue;
		is_relocated = true;
		if (its_type == type) {
			python->type = type;
			python->ob_type_at = at;
			python->header_bytes = at + WORD;
			remote->has_failed = false;
			return 0;
		}
	}
	return is_relocated ? -ENOTSUP : -EAGAIN;
}

static int probe(struct cpython *python, struct remote *remote, uint64_t symbol)
{
	struct py_type type, object;
	int error = symbol ? find_type(python, remote, symbol) : -ENOTSUP;

	if (error)
		return error;
	if (!read_type(python, remote, python->type, &type) || !is_named(remote, &type, "type"))
		return -ENOTSUP;
	if (!(type.flags & READY))
		return -EAGAIN;
	python->object = type.base;
	/* Only there has `type` a count of references by its owner, which marks it as immortal. */
	python->is_free_threaded = python->ob_type_at > WORD &&
				   remote_number(remote, python->type + 12, 4) == UINT32_MAX;
	if (!read_type(python, remote, type.base, &object) ||
	    !is_named(remote, &object, "object") || object.basicsize != python->header_bytes)
		return -ENOTSUP;
	return 0;
}

static int cpython_open(struct remote *remote, const struct exports *exports,
			struct runtime_facts *facts, void **state)
{
	struct cpython python = { 0 };
	int error = probe(&python, remote, exports_find(exports, "PyType_Type"));

	if (error == -ENOTSUP)
		snprintf(facts->problem, sizeof(facts->problem),
			 "its PyType_Type is not laid out as a 64-bit CPython's");
	if (error)
		return error;
	facts->rule = (struct object_rule){
		.low = 1 << 16,
		.high = (1ULL << 48) - 1,
		.header_offset = python.ob_type_at,
		.header_bytes = WORD,
		/*
		 * Before ob_type lies a count; before a class in a dict or a frame, a pointer. But
		 * a free-threaded build gives some objects a count of any size.
		 */
		.zeros_offset = python.is_free_threaded ? 0 : python.ob_type_at - sizeof(uint32_t),
		/* Not the metaclass: a program has any number of those. */
		.check_offset = python.ob_type_at + offsetof(struct py_type, flags),
		.check_mask = ~(uint64_t)UINT32_MAX | READY | READYING | STACKLESS,
		.check_low = READY,
		/* Any pointer would do less well: the allocator gives a successor the same ones. */
		.stamp_offset = python.ob_type_at + offsetof(struct py_type, version_tag),
	};
	*state = mem_copy(&python, sizeof(python));
	return 0;
}

static bool is_metaclass(const struct cpython *python, struct remote *remote, uint64_t address)
{
	for (int i = 0; i < MAX_METACLASSES && address != python->type; i++)
		address = class_of(python, remote, address);
	return address == python->type;
}

/* A class heads its own __mro__ until it dies. After that its name points to freed memory. */
static bool is_alive(const struct cpython *python, struct remote *remote, uint64_t address,
		     const struct py_type *type)
{
	struct py_type tuple;

	return read_type(python, remote, class_of(python, remote, type->mro), &tuple) &&
	       tuple.flags & TUPLE_SUBCLASS &&
	       remote_word(remote, type->mro + tuple.basicsize) == address;
}

/* Where a str has these characters, counted from its start; 0 if it has others. */
static uint32_t find_characters(const struct cpython *python, struct remote *remote, uint64_t str,
				const char *wanted)
{
	size_t length = strlen(wanted);
	char text[MAX_NAME_BYTES];

	if (str % WORD || str >> 48 || !str ||
	    remote_word(remote, str + python->header_bytes) != length)
		return 0;
	/* They follow its length, hash and state, and in older builds a pointer. */
	for (uint32_t words = 3; words <= 4; words++) {
		uint32_t at = python->header_bytes + words * WORD;

		if (remote_text(remote, str + at, text, length + 1) && same_text(text, wanted))
			return at;
	}
	return 0;
}

/* Every layout of a dict has a value right after its key, so the rest of it need not be known. */
static bool read_module(const struct cpython *python, struct remote *remote,
			const struct py_type *type, char module[MAX_NAME_BYTES])
{
	uint64_t keys = remote_word(remote, type->dict + python->header_bytes + 2 * WORD);

	for (uint64_t at = keys; at - keys < MAX_DICT_WORDS * WORD; at += WORD) {
		uint64_t entry[2];

		if (!remote_read(remote, at, entry, sizeof(entry)))
			return false;
		uint32_t text_at = find_characters(python, remote, entry[0], "__module__");

		if (text_at)
			return class_of(python, remote, entry[1]) ==
				       class_of(python, remote, entry[0]) &&
			       remote_text(remote, entry[1] + text_at, module, MAX_NAME_BYTES) &&
			       is_identifier(module, ".") &&
			       find_characters(python, remote, entry[1], module) == text_at;
	}
	return false;
}

static char *read_name(const struct cpython *python, struct remote *remote,
		       const struct py_type *type)
{
	char name[MAX_NAME_BYTES], module[MAX_NAME_BYTES];

	if (!remote_text(remote, type->name, name, sizeof(name)) || !is_identifier(name, ".-") ||
	    remote->has_failed)
		return NULL;
	/* A class that is written in C has its module in its name. */
	bool has_module = type->flags & HEAPTYPE && !strchr(name, '.') &&
			  read_module(python, remote, type, module) &&
			  !same_text(module, "builtins");

	remote->has_failed = false;
	return has_module ? str_format("%s.%s", module, name) : str_copy(name);
}

static void add_header(const struct cpython *python, const struct py_type *type,
		       struct class_layout *layout)
{
	if (python->is_free_threaded) {
		class_layout_fill(layout, "ob_tid", "uintptr_t", 0, 8);
		class_layout_fill(layout, "ob_mutex", "PyMutex", 10, 1);
		class_layout_fill(layout, "ob_gc_bits", "uint8_t", 11, 1);
		class_layout_fill(layout, "ob_ref_local", "uint32_t", 12, 4);
		class_layout_fill(layout, "ob_ref_shared", "Py_ssize_t", 16, 8);
	} else {
		class_layout_fill(layout, "ob_refcnt", "Py_ssize_t", python->ob_type_at - WORD,
				  WORD);
	}
	class_layout_fill(layout, "ob_type", "PyTypeObject *", python->ob_type_at, WORD);
	if (type->flags & (LIST_SUBCLASS | TUPLE_SUBCLASS | BYTES_SUBCLASS))
		class_layout_fill(layout, "ob_size", "Py_ssize_t", python->header_bytes, WORD);
	if (type->flags & LIST_SUBCLASS)
		class_layout_fill(layout, "ob_item", "PyObject **", python->header_bytes + WORD,
				  WORD);
	/* Where there is none, the offset is 0 or negative. */
	if (type->dictoffset)
		class_layout_fill(layout, "__dict__", "PyObject *", type->dictoffset, WORD);
	if (type->weaklistoffset)
		class_layout_fill(layout, "__weakref__", "PyObject *", type->weaklistoffset, WORD);
}

/* A class's __slots__ are among them. */
static void add_members(struct remote *remote, uint64_t members, struct class_layout *layout)
{
	for (uint32_t i = 0; members && i < RUNTIME_MAX_FIELDS; i++) {
		struct py_member member;
		char name[MAX_NAME_BYTES];

		if (!remote_read(remote, members + i * sizeof(member), &member, sizeof(member)) ||
		    !member.name)
			return;
		if (!remote_text(remote, member.name, name, sizeof(name)))
			remote->has_failed = false;
		/* That one only tells the interpreter of an offset. */
		if (is_identifier(name, "") && !same_text(name, "__vectorcalloffset__") &&
		    member.type < ARRAY_SIZE(member_types) && member_types[member.type].name)
			class_layout_fill(layout, name, member_types[member.type].name,
					  member.offset, member_types[member.type].bytes);
	}
}

/* False unless the chain of bases ends in `object`. */
static bool add_inherited_members(const struct cpython *python, struct remote *remote,
				  uint64_t address, struct class_layout *layout)
{
	struct py_type type;

	for (int i = 0; i < MAX_BASES && address != python->object; i++, address = type.base) {
		if (!read_type(python, remote, address, &type))
			return false;
		add_members(remote, type.members, layout);
		if (remote->has_failed)
			return false;
	}
	return address == python->object;
}

static bool cpython_read_class(void *state, struct remote *remote, const struct class_key *key,
			       struct class_layout *layout)
{
	const struct cpython *python = state;
	struct py_type type;

	if (!read_type(python, remote, key->address, &type) ||
	    type.basicsize < python->header_bytes || type.basicsize > MAX_INSTANCE_BYTES ||
	    type.itemsize > MAX_INSTANCE_BYTES || !is_metaclass(python, remote, type.ob_type) ||
	    !is_alive(python, remote, key->address, &type))
		return false;
	layout->name = read_name(python, remote, &type);
	layout->bytes = type.basicsize;
	layout->element_bytes = type.flags & INLINE_VALUES ? WORD : type.itemsize;
	layout->covers_front = type.flags & HAVE_GC;
	add_header(python, &type, layout);
	return layout->name && add_inherited_members(python, remote, key->address, layout);
}

const struct runtime_ops cpython_ops = {
	.mark = "PyType_Type",
	.prefixes = (const char *const[]){ "PyType_Type", NULL },
	.open = cpython_open,
	.close = free,
	.read_class = cpython_read_class,
};
