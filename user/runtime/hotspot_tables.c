#include "runtime/hotspot_tables.h"

#include "util/scope.h"
#include "util/table.h"

enum {
	MAX_ROWS = 8192, /* a table has about a thousand */
	MAX_NAME_BYTES = 128,
	BLOCK_BYTES = 4096,
	MAX_BLOCKS = 1024,
};

struct block {
	uint64_t address;
	uint8_t bytes[BLOCK_BYTES];
};

/* Thousands of rows and names lie in a few hundred blocks, each of which is read once. */
struct reading {
	struct vm_tables *tables;
	struct remote *remote;
	const struct exports *exports;
	struct table blocks;
};

/* The bytes from `address` to the end of its block; NULL on failure. */
static const uint8_t *bytes_at(struct reading *reading, uint64_t address, size_t *left)
{
	uint64_t start = address - address % BLOCK_BYTES;
	struct block *block = table_find(&reading->blocks, &start);

	if (reading->blocks.count == MAX_BLOCKS)
		reading->remote->has_failed = true;
	if (reading->remote->has_failed)
		return NULL;
	if (!block) {
		block = table_put(&reading->blocks, &start, NULL);
		remote_read(reading->remote, start, block->bytes, BLOCK_BYTES);
	}
	*left = start + BLOCK_BYTES - address;
	return block->bytes + (address - start);
}

static uint64_t number_at(struct reading *reading, uint64_t address, size_t bytes)
{
	size_t left;
	const uint8_t *from = bytes_at(reading, address, &left);
	uint64_t number = 0;

	if (from)
		memcpy(&number, from, bytes < left ? bytes : left);
	return number;
}

/* Appends the string that the word at `pointer` points to, cut to fit. False if that is null. */
static bool append_text(struct reading *reading, uint64_t pointer, char name[MAX_NAME_BYTES])
{
	uint64_t address = number_at(reading, pointer, sizeof(uint64_t));
	size_t length = strlen(name), left;
	const uint8_t *from;

	while (address && length < MAX_NAME_BYTES - 1 &&
	       (from = bytes_at(reading, address, &left))) {
		size_t room = MAX_NAME_BYTES - 1 - length;
		size_t count = strnlen((const char *)from, left < room ? left : room);

		memcpy(name + length, from, count);
		length += count;
		if (count < left)
			break;
		address += count;
	}
	name[length] = 0;
	return address;
}

static void add(struct vm_tables *tables, const char *name, uint64_t value, uint64_t bytes)
{
	if (names_add(&tables->names, name) > tables->entries.count)
		vec_push(&tables->entries, { value, bytes && bytes < 8 ? bytes : 8 });
}

/* The value of the variable gHotSpotVM<table><part>. */
static uint64_t exported(struct reading *reading, const char *table, const char *part)
{
	scoped_free char *name = str_format("gHotSpotVM%s%s", table, part);

	return number_at(reading, exports_find(reading->exports, name), sizeof(uint64_t));
}

/* A row whose first column is null ends a table. */
#define each_row(row, reading, table)                                                              \
	for (uint64_t row = exported(reading, table, "s"),                                         \
		      stride_ = exported(reading, table, "EntryArrayStride"), left_ = MAX_ROWS;    \
	     left_--; row += stride_)

static void read_types(struct reading *reading)
{
	uint64_t name_at = exported(reading, "Type", "EntryTypeNameOffset");
	uint64_t size_at = exported(reading, "Type", "EntrySizeOffset");

	each_row(row, reading, "Type") {
		char name[MAX_NAME_BYTES] = "sizeof ";

		if (!append_text(reading, row + name_at, name))
			break;
		add(reading->tables, name, number_at(reading, row + size_at, 8), 0);
	}
}

static void read_structs(struct reading *reading)
{
	uint64_t owner_at = exported(reading, "Struct", "EntryTypeNameOffset");
	uint64_t name_at = exported(reading, "Struct", "EntryFieldNameOffset");
	uint64_t type_at = exported(reading, "Struct", "EntryTypeStringOffset");
	uint64_t is_static_at = exported(reading, "Struct", "EntryIsStaticOffset");
	uint64_t offset_at = exported(reading, "Struct", "EntryOffsetOffset");
	uint64_t address_at = exported(reading, "Struct", "EntryAddressOffset");

	each_row(row, reading, "Struct") {
		char name[MAX_NAME_BYTES + 1] = "", type[MAX_NAME_BYTES] = "sizeof ";
		bool is_static = number_at(reading, row + is_static_at, sizeof(int32_t));

		if (!append_text(reading, row + owner_at, name))
			break;
		name[strlen(name)] = '.';
		append_text(reading, row + name_at, name);
		append_text(reading, row + type_at, type);
		/* Most pointer types have no row, and so get the 8 bytes of any unknown type. */
		add(reading->tables, name,
		    number_at(reading, row + (is_static ? address_at : offset_at), 8),
		    vm_optional(reading->tables, type).offset);
	}
}

static void read_constants(struct reading *reading, const char *table, size_t bytes)
{
	uint64_t name_at = exported(reading, table, "EntryNameOffset");
	uint64_t value_at = exported(reading, table, "EntryValueOffset");

	each_row(row, reading, table) {
		char name[MAX_NAME_BYTES] = "";

		if (!append_text(reading, row + name_at, name))
			break;
		add(reading->tables, name, number_at(reading, row + value_at, bytes), 0);
	}
}

/* Only where each flag is kept. Some hold the user's text, so no value is read here. */
static void read_flags(struct reading *reading)
{
	struct vm_tables *tables = reading->tables;
	uint64_t name_at = vm_field(tables, "JVMFlag._name").offset;
	uint64_t address_at = vm_field(tables, "JVMFlag._addr").offset;
	uint64_t stride = vm_constant(tables, "sizeof JVMFlag");
	uint64_t first_at = vm_field(tables, "JVMFlag.flags").offset;

	if (tables->missing)
		return;
	for (uint64_t row = number_at(reading, first_at, 8), left = MAX_ROWS; left--;
	     row += stride) {
		char name[MAX_NAME_BYTES] = "-XX:";

		if (!append_text(reading, row + name_at, name))
			break;
		add(tables, name, number_at(reading, row + address_at, 8), sizeof(bool));
	}
}

bool vm_tables_read(struct vm_tables *tables, struct remote *remote, const struct exports *exports)
{
	struct reading reading = { tables, remote, exports, TABLE(struct block, bytes) };

	read_types(&reading);
	read_structs(&reading);
	read_constants(&reading, "IntConstant", sizeof(int32_t));
	read_constants(&reading, "LongConstant", sizeof(int64_t));
	read_flags(&reading);
	table_clear(&reading.blocks);
	return !remote->has_failed;
}

void vm_tables_clear(struct vm_tables *tables)
{
	names_clear(&tables->names);
	vec_free(&tables->entries);
}

struct vm_field vm_optional(const struct vm_tables *tables, const char *names)
{
	while (*names) {
		char name[MAX_NAME_BYTES] = "";
		size_t length = strcspn(names, "|");
		name_id id;

		memcpy(name, names, length < sizeof(name) ? length : sizeof(name) - 1);
		id = names_find(&tables->names, name);
		if (id)
			return tables->entries.items[id - 1];
		names += length + (names[length] == '|');
	}
	return (struct vm_field){ 0 };
}

struct vm_field vm_field(struct vm_tables *tables, const char *names)
{
	struct vm_field field = vm_optional(tables, names);

	if (!field.bytes && !tables->missing)
		tables->missing = names;
	return field;
}

uint64_t vm_constant(struct vm_tables *tables, const char *names)
{
	return vm_field(tables, names).offset;
}

uint32_t vm_bounded(struct vm_tables *tables, const char *names, uint32_t limit)
{
	uint64_t value = vm_constant(tables, names);

	if (value < limit)
		return value;
	tables->missing = tables->missing ?: names;
	return 0;
}

bool vm_flag_is_on(const struct vm_tables *tables, struct remote *remote, const char *name)
{
	struct vm_field flag = vm_optional(tables, name);

	return flag.bytes && vm_read(remote, 0, flag);
}

bool vm_struct_read(struct vm_struct *copy, struct remote *remote, uint64_t address, uint32_t size)
{
	copy->address = address;
	copy->size = size < VM_STRUCT_BYTES ? size : VM_STRUCT_BYTES;
	return remote_read(remote, address, copy->bytes, copy->size);
}

uint64_t vm_get(const struct vm_struct *copy, struct vm_field field)
{
	uint64_t value = 0;

	if (field.offset < copy->size && field.bytes <= copy->size - field.offset)
		memcpy(&value, copy->bytes + field.offset, field.bytes);
	return value;
}
