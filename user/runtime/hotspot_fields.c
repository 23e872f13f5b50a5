#include "runtime/hotspot_fields.h"

#include "util/scope.h"

enum {
	ACC_STATIC = 8, /* of the class file format */
	MAX_LIST_ITEMS = 1 << 19,
	MAX_SLOTS = 16,
};

static uint32_t flag_at(struct vm_tables *tables, const char *name)
{
	return 1U << vm_bounded(tables, name, 32);
}

static void init_stream(struct hotspot_fields *fields, struct vm_tables *tables)
{
	fields->list_items = vm_bounded(tables, "Array<u1>._data", VM_STRUCT_BYTES);
	fields->injected_flag = flag_at(tables, "FieldInfo::FieldFlags::_ff_injected");
	fields->optional_flags = flag_at(tables, "FieldInfo::FieldFlags::_ff_initialized") |
				 flag_at(tables, "FieldInfo::FieldFlags::_ff_generic") |
				 flag_at(tables, "FieldInfo::FieldFlags::_ff_contended");
}

static void init_rows(struct hotspot_fields *fields, struct vm_tables *tables)
{
	uint32_t count = vm_bounded(tables, "FieldInfo::field_slots", MAX_SLOTS);

	fields->list_items = vm_bounded(tables, "Array<u2>._data", VM_STRUCT_BYTES);
	fields->injected_flag = vm_constant(tables, "JVM_ACC_FIELD_INTERNAL");
	fields->generic_flag = vm_constant(tables, "JVM_ACC_FIELD_HAS_GENERIC_SIGNATURE");
	fields->slots.count = count;
	fields->slots.access = vm_bounded(tables, "FieldInfo::access_flags_offset", count);
	fields->slots.name = vm_bounded(tables, "FieldInfo::name_index_offset", count);
	fields->slots.descriptor = vm_bounded(tables, "FieldInfo::signature_index_offset", count);
	fields->slots.low = vm_bounded(tables, "FieldInfo::low_packed_offset", count);
	fields->slots.high = vm_bounded(tables, "FieldInfo::high_packed_offset", count);
	fields->slots.tag_bits = vm_bounded(tables, "FIELDINFO_TAG_SIZE", 16);
}

void hotspot_fields_init(struct hotspot_fields *fields, struct vm_tables *tables)
{
	*fields = (struct hotspot_fields){
		.list = vm_field(tables, "InstanceKlass._fieldinfo_stream|InstanceKlass._fields"),
		.list_length = vm_field(tables, "Array<int>._length"),
		.is_stream = vm_optional(tables, "InstanceKlass._fieldinfo_stream").bytes,
	};
	if (fields->is_stream)
		init_stream(fields, tables);
	else
		init_rows(fields, tables);
}

static bool parse_stream(const struct hotspot_fields *fields, const struct hotspot_symbols *symbols,
			 struct cursor stream, struct java_fields *found)
{
	uint64_t count = hotspot_unpack(symbols, &stream);

	count += hotspot_unpack(symbols, &stream); /* the injected ones */
	while (count-- && !stream.failed) {
		struct java_field *field = vec_extend(&found->all);
		uint32_t flags;

		field->name = hotspot_unpack(symbols, &stream);
		field->descriptor = hotspot_unpack(symbols, &stream);
		field->offset = hotspot_unpack(symbols, &stream);
		field->is_static = hotspot_unpack(symbols, &stream) & ACC_STATIC;
		flags = hotspot_unpack(symbols, &stream);
		field->is_injected = flags & fields->injected_flag;
		for (int i = __builtin_popcount(flags & fields->optional_flags); i; i--)
			hotspot_unpack(symbols, &stream);
	}
	return !stream.failed;
}

/* After the rows comes one more slot for each field of a generic type. */
static bool parse_rows(const struct hotspot_fields *fields, const uint16_t *slots, size_t length,
		       struct java_fields *found)
{
	size_t at = 0;

	for (; at + fields->slots.count <= length; at += fields->slots.count) {
		const uint16_t *row = slots + at;
		uint32_t access = row[fields->slots.access];
		uint32_t packed = (uint32_t)row[fields->slots.high] << 16 | row[fields->slots.low];

		vec_push(&found->all, { row[fields->slots.name], row[fields->slots.descriptor],
					packed >> fields->slots.tag_bits, access & ACC_STATIC,
					access & fields->injected_flag });
		length -= !!(access & fields->generic_flag);
	}
	return at == length;
}

bool hotspot_fields_read(const struct hotspot_fields *fields, const struct hotspot_symbols *symbols,
			 struct remote *remote, const struct vm_struct *klass,
			 struct java_fields *found)
{
	uint64_t list = vm_get(klass, fields->list);
	uint32_t length = remote_number(remote, list + fields->list_length.offset, sizeof(int32_t));
	size_t item_bytes = fields->is_stream ? sizeof(uint8_t) : sizeof(uint16_t);
	scoped_free void *items = NULL;

	if (remote->has_failed || length > MAX_LIST_ITEMS)
		return false;
	items = mem_alloc(length + 1, item_bytes);
	if (!remote_read(remote, list + fields->list_items, items, length * item_bytes))
		return false;
	if (fields->is_stream)
		return parse_stream(fields, symbols, (struct cursor){ .at = items, .left = length },
				    found);
	return parse_rows(fields, items, length, found);
}
