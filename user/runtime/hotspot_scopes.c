#include "runtime/hotspot_scopes.h"

#include <sys/param.h>

#include "util/bisect.h"
#include "util/scope.h"

enum {
	MAX_TABLE_BYTES = 512 << 10,
	ACCESS_BYTES = 8, /* about the longest load or store */
	MAX_POINT_BYTES = 64,
	MAX_DEPTH = 128,
	SCOPE_HEAD_BYTES = 15, /* three packed numbers */
	WORD_BYTES = 8,
};

/* From JDK 23 the tables that never change lie outside the code cache, and from 25 the rest do. */
static void init_parts_outside(struct hotspot_scopes *scopes, struct vm_tables *tables)
{
	struct vm_field immutable = vm_field(tables, "nmethod._immutable_data");

	scopes->points.pointer = scopes->scopes.pointer = immutable;
	scopes->scopes.offset = vm_field(tables, "nmethod._scopes_data_offset");
	scopes->points_end = scopes->scopes;
	scopes->null_checks.pointer = scopes->null_checks_end.pointer = immutable;
	scopes->null_checks_end.offset = vm_field(tables, "nmethod._handler_table_offset");
	scopes->metadata.pointer = vm_optional(tables, "CodeBlob._mutable_data");
	if (scopes->metadata.pointer.bytes) {
		scopes->metadata.offset = vm_field(tables, "CodeBlob._relocation_size");
	} else {
		scopes->metadata.offset = vm_field(tables, "CodeBlob._data_offset");
		scopes->metadata.further = vm_field(tables, "nmethod._metadata_offset");
	}
}

void hotspot_scopes_init(struct hotspot_scopes *scopes, struct vm_tables *tables)
{
	*scopes = (struct hotspot_scopes){
		.method = vm_field(tables, "nmethod._method|CompiledMethod._method"),
		.compile_id = vm_field(tables, "nmethod._compile_id"),
		.points.offset = vm_field(tables, "nmethod._scopes_pcs_offset"),
		.null_checks.offset = vm_field(tables, "nmethod._nul_chk_table_offset"),
		.point_offset = vm_field(tables, "PcDesc._pc_offset"),
		.point_scope = vm_field(tables, "PcDesc._scope_decode_offset"),
		.point_bytes = vm_bounded(tables, "sizeof PcDesc", MAX_POINT_BYTES),
	};
	if (vm_optional(tables, "nmethod._immutable_data").bytes) {
		init_parts_outside(scopes, tables);
		return;
	}
	scopes->metadata.offset = vm_field(tables, "nmethod._metadata_offset");
	scopes->scopes.pointer = vm_field(tables, "CompiledMethod._scopes_data_begin");
	scopes->points_end.offset = vm_field(tables, "nmethod._dependencies_offset");
	scopes->null_checks_end.offset = vm_field(tables, "nmethod._nmethod_end_offset");
}

static uint64_t locate(const struct vm_struct *nmethod, const struct nmethod_part *part)
{
	return (part->pointer.bytes ? vm_get(nmethod, part->pointer) : nmethod->address) +
	       vm_get(nmethod, part->offset) + vm_get(nmethod, part->further);
}

/* The caller frees it. NULL if it is empty, too large or unreadable. */
static uint8_t *read_part(struct remote *remote, const struct vm_struct *nmethod,
			  const struct nmethod_part *part, const struct nmethod_part *next,
			  size_t *bytes)
{
	uint64_t start = locate(nmethod, part), length = locate(nmethod, next) - start;
	uint8_t *copy = length && length <= MAX_TABLE_BYTES ? mem_alloc(length, 1) : NULL;

	*bytes = copy && remote_read(remote, start, copy, length) ? length : 0;
	return copy;
}

/*
 * The first access to an object, which is the one that waits, often doubles as the check for null.
 * It has no point, but the code that would throw has one, of the same bytecode. Returns where that
 * code is, or else `offset`. No check before `earliest` counts.
 */
static uint32_t follow_null_check(const struct hotspot_scopes *scopes, struct remote *remote,
				  const struct vm_struct *nmethod, uint32_t offset,
				  uint32_t earliest)
{
	struct cursor table = { 0 };
	scoped_free uint8_t *bytes = read_part(remote, nmethod, &scopes->null_checks,
					       &scopes->null_checks_end, &table.left);
	uint32_t nearest = ACCESS_BYTES, found = offset;

	table.at = bytes;
	for (uint32_t count = cursor_u32(&table); count && table.left; count--) {
		uint32_t distance = offset - cursor_u32(&table), thrower = cursor_u32(&table);

		if (distance < nearest && offset - distance >= earliest) {
			nearest = distance;
			found = thrower;
		}
	}
	return found;
}

static int32_t point_member(const struct hotspot_scopes *scopes, const uint8_t *points,
			    size_t index, struct vm_field member)
{
	struct cursor point = { .at = points + index * scopes->point_bytes,
				.left = scopes->point_bytes };

	cursor_take(&point, member.offset);
	return (int32_t)cursor_u32(&point);
}

/* A point describes the code that leads up to it. `count` if there is none. */
static size_t next_point(const struct hotspot_scopes *scopes, const uint8_t *points, size_t count,
			 int64_t offset)
{
	return bisect(at, count, point_member(scopes, points, at, scopes->point_offset) <= offset);
}

/* Returns where the innermost scope is; 0 for none. */
static uint32_t find_scope(const struct hotspot_scopes *scopes, struct remote *remote,
			   const struct vm_struct *nmethod, uint32_t offset)
{
	size_t bytes;
	scoped_free uint8_t *points =
		read_part(remote, nmethod, &scopes->points, &scopes->points_end, &bytes);
	size_t count = scopes->point_bytes ? bytes / scopes->point_bytes : 0;
	size_t next = next_point(scopes, points, count, offset);
	int32_t start = next ? point_member(scopes, points, next - 1, scopes->point_offset) : 0;
	int64_t end = next < count ? point_member(scopes, points, next, scopes->point_offset) : 0;

	/* A call has a point at its very end. */
	if (end != offset + 1LL)
		next = next_point(
			scopes, points, count,
			follow_null_check(scopes, remote, nmethod, offset, MAX(start, 0)));
	return next < count ? point_member(scopes, points, next, scopes->point_scope) : 0;
}

/* Returns where the scope of its caller is; 0 for none. */
static uint32_t read_scope(const struct hotspot_scopes *scopes,
			   const struct hotspot_symbols *symbols, struct remote *remote,
			   const struct vm_struct *nmethod, uint32_t at, struct java_place *place)
{
	uint8_t bytes[SCOPE_HEAD_BYTES];
	struct cursor scope = { .at = bytes, .left = sizeof(bytes) };
	uint64_t method_number;
	uint32_t caller, bytecode;

	remote_read(remote, locate(nmethod, &scopes->scopes) + at, bytes, sizeof(bytes));
	caller = hotspot_unpack(symbols, &scope);
	method_number = hotspot_unpack(symbols, &scope);
	bytecode = hotspot_unpack(symbols, &scope);
	/* Both count from 1. Bytecode 0 stands for the method's entry. */
	place->bytecode = bytecode ? bytecode - 1 : 0;
	place->method = remote_word(remote, locate(nmethod, &scopes->metadata) +
						    (method_number - 1) * WORD_BYTES);
	return caller;
}

bool hotspot_scopes_read(const struct hotspot_scopes *scopes, struct hotspot_methods *methods,
			 struct remote *remote, const struct vm_struct *nmethod, uint32_t offset,
			 struct code_frames *code)
{
	uint64_t compiled = vm_get(nmethod, scopes->method);
	struct java_place place = { compiled, -1, vm_get(nmethod, scopes->compile_id) };
	uint32_t at = find_scope(scopes, remote, nmethod, offset);

	for (int depth = 0; depth < MAX_DEPTH; depth++) {
		if (at)
			at = read_scope(scopes, methods->symbols, remote, nmethod, at, &place);
		if (!hotspot_methods_add_frame(methods, remote, place, code))
			return false;
		if (!at)
			return place.method == compiled;
	}
	return false;
}
