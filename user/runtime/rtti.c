/*
 * C++ classes by the Itanium ABI's run-time type information. The class is the vtable's address
 * point. Any pointer in an object's first word leads here, so a name is read only behind a
 * type_info whose own dynamic type is one of the ABI's three for classes.
 */
#include "debuginfo/demangle.h"
#include "runtime/identifier.h"
#include "runtime/runtime.h"

enum {
	LOWEST_ADDRESS = 1 << 16,
	MAX_BASE_OFFSET = 1 << 24,
	MAX_MANGLED_BYTES = 1024, /* the demangler takes no more */
};

#define HIGHEST_ADDRESS ((1ULL << 48) - 1)

/* What precedes a vtable's address point. */
struct vtable_prefix {
	int64_t offset_to_top;
	uint64_t type_info;
};

struct type_info {
	uint64_t vtable, name;
};

static bool read_type_info(struct remote *remote, uint64_t vtable, struct vtable_prefix *prefix,
			   struct type_info *info)
{
	return vtable % 8 == 0 &&
	       remote_read(remote, vtable - sizeof(*prefix), prefix, sizeof(*prefix)) &&
	       prefix->offset_to_top <= 0 && prefix->offset_to_top > -MAX_BASE_OFFSET &&
	       prefix->type_info % 8 == 0 &&
	       remote_read(remote, prefix->type_info, info, sizeof(*info));
}

static bool describes_a_class(struct remote *remote, const struct type_info *info)
{
	struct vtable_prefix prefix;
	struct type_info kind;
	char name[40];

	if (!read_type_info(remote, info->vtable, &prefix, &kind) || prefix.offset_to_top ||
	    !remote_text(remote, kind.name, name, sizeof(name)))
		return false;
	return same_text(name, "N10__cxxabiv117__class_type_infoE") ||
	       same_text(name, "N10__cxxabiv120__si_class_type_infoE") ||
	       same_text(name, "N10__cxxabiv121__vmi_class_type_infoE");
}

static char *read_name(struct remote *remote, const struct type_info *info)
{
	char text[MAX_MANGLED_BYTES];

	if (!remote_text(remote, info->name, text, sizeof(text)))
		return NULL;
	/* gcc marks a type with internal linkage. */
	const char *mangled = text + (text[0] == '*');

	/* A class is plain, nested, in std or local. The demangler would also take "i" for int. */
	if (!*mangled || !strchr("123456789NSZ", *mangled) ||
	    !is_identifier(mangled + strspn(mangled, "0123456789"), "$."))
		return NULL;
	return demangle_type(mangled);
}

static bool rtti_read_class(void *state, struct remote *remote, const struct class_key *key,
			    struct class_layout *layout)
{
	struct vtable_prefix prefix;
	struct type_info info;

	(void)state;
	if (!read_type_info(remote, key->address, &prefix, &info) ||
	    !describes_a_class(remote, &info))
		return false;
	layout->name = read_name(remote, &info);
	if (!layout->name)
		return false;
	layout->header_at = -prefix.offset_to_top;
	class_layout_add(layout, "_vptr", NULL, layout->header_at, sizeof(uint64_t));
	return true;
}

static int rtti_open(struct remote *remote, const struct exports *exports,
		     struct runtime_facts *facts, void **state)
{
	(void)remote;
	(void)exports;
	facts->rule = (struct object_rule){
		.low = LOWEST_ADDRESS,
		.high = HIGHEST_ADDRESS,
		.header_bytes = sizeof(uint64_t),
		.check_offset = -(int)sizeof(struct vtable_prefix),
		.check_mask = UINT64_MAX,
		.check_low = -(uint64_t)MAX_BASE_OFFSET,
		.check_span = MAX_BASE_OFFSET,
		/* Zeros pass that check. To have a stamp, they must precede a pointer as well. */
		.stamp_offset = -(int)sizeof(uint64_t),
		.stamp_target_offset = offsetof(struct type_info, name),
	};
	*state = NULL;
	return 0;
}

const struct runtime_ops rtti_ops = {
	.prefixes = (const char *const[]){ NULL },
	.open = rtti_open,
	.close = free,
	.read_class = rtti_read_class,
};
