/* Finds the variable at a stack, global, thread-local or per-CPU address. */
#include <string.h>

#include "types/flow.h"

enum {
	/* With no variable to tell, a callee may write this far from an address that it gets. */
	UNKNOWN_OBJECT_BYTES = 32,
	FRAME_MAX_LENT_OBJECTS = 128,
	IMAGE_MAX_BYTES = 1 << 30,
	BIAS_MAX_BYTES = 256, /* how far before an array its code may point */
};

#define KERNEL_IMAGE_START 0xffffffff81000000ULL
#define KERNEL_IMAGE_END 0xffffffffff000000ULL

struct known_global {
	uint64_t address, base;

	struct object object;
	bool is_per_cpu;
};

void storage_init(struct flow *flow)
{
	flow->globals = TABLE(struct known_global, object);
}

static const struct known_global *global_at(struct flow *flow, enum value_base base,
					    uint64_t address)
{
	struct known_global key = { .address = address, .base = base }, *known;
	struct global_query query = { address, base == BASE_THREAD };
	bool added;

	known = table_put(&flow->globals, &key, &added);
	if (!added)
		return known;
	if (binary_is_kernel(flow->scope.binary))
		kernel_data_find(flow->kernel_data, flow->scope.catalog, flow->scope.binary,
				 &flow->function->reader);
	if (!kernel_data_at(flow->kernel_data, address, &known->object, &known->is_per_cpu) &&
	    !scope_global_at(&flow->scope, query, &known->object))
		known->object.type = NULL;
	return known;
}

/* The part of the frame that a location describes now. The address is the whole variable's. */
static bool frame_part(struct flow_point *at, const struct seed *seed, const struct value *address,
		       int64_t number, struct object *object)
{
	const struct location *location = seed->location;
	struct value base = { .base = BASE_FRAME };
	uint64_t start;

	if (at->insn->address < location->start || at->insn->address >= location->end)
		return false;
	if (seed->reg != REGISTER_NONE)
		base = point_get(at, seed->reg);
	if (!value_is_slot(&base) || base.origin != address->origin)
		return false;
	object->type = location->type;
	if (location->form == LOCATION_INDIRECT)
		object->type = type_pointer_to(location->type);
	else if (location->form == LOCATION_VALUE)
		object->type = location->piece_bytes ? NULL : type_pointee(location->type);
	start = (uint64_t)base.number + location->offset;
	if (!object->type || (int64_t)(number - start) < 0)
		return false;
	object->type = type_definition(object->type);
	object->name = location->name;
	object->bytes = location->piece_bytes ?: object->type->bytes;
	object->address = start - location->piece_offset;
	return number - start < object->bytes;
}

static bool object_holds(const struct object *outer, const struct object *inner)
{
	return type_holds(outer->type, (int64_t)(inner->address - outer->address), inner->type);
}

/* The outermost, unless objects of unrelated types share the place. */
static bool lent_object_at(const struct flow *flow, uint32_t anchor, int64_t number,
			   struct object *object)
{
	const struct object *found = NULL;

	vec_each(lent, &flow->lent) {
		if (lent->anchor != anchor || number - lent->object.address >= lent->object.bytes)
			continue;
		if (!found || object_holds(&lent->object, found))
			found = &lent->object;
		else if (!object_holds(found, &lent->object))
			return false;
	}
	if (found)
		*object = *found;
	return found;
}

/* The largest: a scalar variable may be said to live in the member that it was copied from. */
static bool frame_object_at(struct flow_point *at, const struct value *address, int64_t number,
			    struct object *object)
{
	uint64_t best = 0;

	vec_each(index, &at->flow->blocks[at->block].seeds) {
		const struct seed *seed = &at->flow->seeds.items[*index];
		struct object candidate;
		uint64_t merit;

		if (!frame_part(at, seed, address, number, &candidate))
			continue;
		merit = candidate.bytes * 4 + (seed->location->form != LOCATION_VALUE) * 2 +
			(type_pointee(candidate.type) != NULL);
		if (address->stride && candidate.type->kind == TYPE_ARRAY)
			merit += 4 * TYPE_MAX_BYTES;
		if (merit > best) {
			best = merit;
			*object = candidate;
		}
	}
	return best || lent_object_at(at->flow, address->origin, number, object);
}

void storage_note_lent(struct flow_point *at, const struct value *address, struct type *type)
{
	struct lent_object fresh = { .anchor = address->origin };
	struct flow *flow = at->flow;

	if (!value_is_slot(address) || !type || type_is_byte(type) || !type->bytes ||
	    flow->lent.count == FRAME_MAX_LENT_OBJECTS)
		return;
	fresh.object = (struct object){ NULL, type, address->number, type->bytes };
	vec_each(lent, &flow->lent) {
		if (lent->anchor == fresh.anchor && lent->object.address == fresh.object.address &&
		    type_same(lent->object.type, type))
			return;
	}
	vec_push(&flow->lent, fresh);
}

static bool object_at(struct flow_point *at, const struct value *address, int64_t distance,
		      struct object *object)
{
	int64_t number = wrapping_add(address->number, distance);

	if (address->base == BASE_FRAME)
		return frame_object_at(at, address, number, object);
	*object = global_at(at->flow, address->base, number)->object;
	return object->type;
}

static bool steps_by(const struct object *object, uint32_t stride)
{
	for (struct type *type = object->type; type->kind == TYPE_ARRAY; type = type->target) {
		if (type->target->bytes == stride)
			return true;
	}
	return false;
}

/* Code for a[i - 1], or for a loop that counts down, starts from just outside its array. */
static bool object_for(struct flow_point *at, const struct value *address, struct object *object)
{
	int64_t step =
		address->flags & VALUE_DESCENDS ? -(int64_t)address->stride : address->stride;
	bool found = object_at(at, address, 0, object);
	struct object next;

	if (!step || !object_at(at, address, step, &next) || next.type->kind != TYPE_ARRAY)
		return found;
	if (!found || steps_by(&next, address->stride) || object->type->kind != TYPE_ARRAY)
		*object = next;
	return true;
}

void storage_locate(struct flow_point *at, struct value *address)
{
	struct value located = *address;
	struct object object;

	if (!address->base || (address->flags & VALUE_SEGMENT))
		return;
	/* What was added to a per-CPU variable's address is some CPU's offset. */
	if (located.stride == 1 && located.base == BASE_IMAGE &&
	    global_at(at->flow, BASE_IMAGE, located.number)->is_per_cpu)
		located.stride = 0;
	if (!object_for(at, &located, &object))
		return;
	/* A pool of bytes holds whatever the program says it does. */
	if (address->pointee && address->pointee->kind == TYPE_RECORD &&
	    type_is_scalar(type_element(object.type)))
		return;
	value_point_into(&located, object.type, (int64_t)(address->number - object.address));
	located.variable = object.name;
	located.evidence_insn = point_index(at);
	*address = located;
}

void storage_forget(struct flow_point *at, const struct value *address)
{
	struct value start = *address;
	struct object object = { .address = address->number, .bytes = UNKNOWN_OBJECT_BYTES };

	object_for(at, address, &object);
	start.number = (int64_t)object.address;
	state_forget(&at->state, &start, object.bytes);
}

struct value storage_immediate(struct flow *flow, int64_t number)
{
	struct binary *binary = flow->scope.binary;
	uint64_t start = binary_is_kernel(binary) ? 0 : binary_base_address(binary);
	struct value value = value_constant(number);

	if (binary_is_kernel(binary)) {
		if ((uint64_t)number >= KERNEL_IMAGE_START && (uint64_t)number < KERNEL_IMAGE_END)
			value.base = BASE_IMAGE;
	} else if (start && number - start < IMAGE_MAX_BYTES) {
		if (binary_has_byte(binary, number) ||
		    global_at(flow, BASE_IMAGE, number)->object.type ||
		    global_at(flow, BASE_IMAGE, number + BIAS_MAX_BYTES)->object.type)
			value.base = BASE_IMAGE;
	}
	return value;
}

struct value storage_thread_pointer(struct flow *flow)
{
	struct value pointer = { .base = BASE_THREAD, .flags = VALUE_SEGMENT };
	struct tls_segment segment = { 0 };

	binary_tls_segment(flow->scope.binary, &segment);
	pointer.number =
		flow->function->abi->thread_pointer_offset(segment.bytes, segment.alignment ?: 1);
	return pointer;
}

struct value storage_kernel_record(struct flow_point *at, const char *record, const char *variable)
{
	struct value value = value_unknown(point_origin(at, ORIGIN_RESULT));
	struct btf_types *btf = catalog_kernel_btf(at->flow->scope.catalog);
	struct type *type =
		btf ? btf_record_named(btf, record) : scope_record_named(&at->flow->scope, record);

	if (type)
		value_claim(&value, &(struct claim){ .type = type_pointer_to(type),
						     .variable = variable,
						     .evidence = EVIDENCE_CONVENTION,
						     .insn = point_index(at) });
	return value;
}

void storage_fix_registers(struct flow_point *at)
{
	const struct function *function = at->flow->function;
	const struct fixed_registers *fixed = &function->abi->fixed;

	if (function->global_pointer)
		point_set(at, fixed->global,
			  (struct value){ .base = BASE_IMAGE,
					  .number = (int64_t)function->global_pointer });
	if (!(at->flow->general_registers & register_bit(fixed->thread)))
		return;
	point_set(at, fixed->thread,
		  binary_is_kernel(at->flow->scope.binary)
			  ? storage_kernel_record(at, fixed->kernel_record, NULL)
			  : storage_thread_pointer(at->flow));
}

/* A pointer to another binary's variable. */
static struct value imported(struct flow_point *at, const char *symbol)
{
	struct value value = value_unknown(point_origin(at, 0));
	struct object object;

	value.miss = TYPE_MISS_UNNAMED_DATA;
	if (symbol && scope_global_named(&at->flow->scope, symbol, &object)) {
		value_point_into(&value, object.type, 0);
		value.variable = object.name;
		value.declared = type_pointer_to(object.type);
		value.evidence_insn = point_index(at);
	}
	return value;
}

static struct value thread_offset(struct flow_point *at, const struct slot *slot)
{
	if (!slot->is_local)
		return imported(at, slot->name);
	return value_constant((int64_t)(slot->value - storage_thread_pointer(at->flow).number));
}

static bool holds_cpu_offset(const struct value *address)
{
	return address->variable && address->evidence == EVIDENCE_ADDRESS &&
	       (strcmp(address->variable, "this_cpu_off") == 0 ||
		strcmp(address->variable, "__per_cpu_offset") == 0);
}

bool storage_fixed_word(struct flow_point *at, const struct value *address, struct value *word)
{
	struct slot slot;

	if (binary_is_kernel(at->flow->scope.binary) && holds_cpu_offset(address)) {
		*word = (struct value){ .base = BASE_CPU, .flags = VALUE_SEGMENT };
		return true;
	}
	if (address->base != BASE_IMAGE || address->stride || address->pointee ||
	    !binary_slot_at(at->flow->scope.binary, address->number, &slot) ||
	    slot.kind == SLOT_TLS_MODULE)
		return false;
	if (slot.kind == SLOT_TLS_OFFSET) {
		*word = thread_offset(at, &slot);
	} else if (slot.is_local) {
		*word = (struct value){ .base = BASE_IMAGE, .number = (int64_t)slot.value };
		storage_locate(at, word);
		word->declared = word->pointee ? type_pointer_to(word->pointee) : NULL;
	} else {
		*word = imported(at, slot.name);
	}
	return true;
}

/* Where the relocation names no variable, the word after the module's has its offset. */
static int64_t offset_in_block(const struct flow *flow, const struct slot *slot, uint64_t address)
{
	uint64_t offset = 0;

	if (slot->name)
		return (int64_t)slot->value;
	binary_read(flow->scope.binary, address + sizeof(offset), &offset, sizeof(offset));
	return (int64_t)(slot->value + offset + flow->function->abi->tls_block_bias);
}

bool storage_tls_call(struct flow_point *at, struct value *result)
{
	const struct abi *abi = at->flow->function->abi;
	bool is_descriptor = !at->insn->target && abi->calls_tls_descriptor(at->insn);
	struct value argument = point_get(at, is_descriptor ? abi->results[0] : abi->arguments[0]);
	struct slot slot;

	if (argument.base != BASE_IMAGE || argument.stride ||
	    !binary_slot_at(at->flow->scope.binary, argument.number, &slot) ||
	    slot.kind != SLOT_TLS_MODULE)
		return false;
	if (is_descriptor || !slot.is_local)
		*result = thread_offset(at, &slot);
	else
		*result = (struct value){ .base = BASE_THREAD,
					  .number = offset_in_block(at->flow, &slot,
								    argument.number) };
	/* The argument does not outlive the call, though other registers are assumed to. */
	point_set(at, abi->arguments[0], value_unknown(point_origin(at, abi->arguments[0])));
	return true;
}
