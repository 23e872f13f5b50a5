#include "runtime/hotspot_methods.h"

#include "util/scope.h"

enum {
	MAX_KNOWN_BYTES = 1 << 20,
	MAX_LINES_BYTES = 16 << 10,
	WORD_BYTES = 8
};

struct method {
	uint64_t address;
	/*
	 * A method outlives the code that it is part of. So for a compilation that had begun when
	 * this was read, no other can have taken its address, and there is nothing to check.
	 */
	uint32_t valid_to_compile_id;
	uint32_t lines_bytes;
	char *name, *file;
	uint8_t *lines;
};

void hotspot_methods_init(struct hotspot_methods *methods, struct vm_tables *tables,
			  const struct hotspot_symbols *symbols)
{
	*methods = (struct hotspot_methods){
		.symbols = symbols,
		.const_method = vm_field(tables, "Method._constMethod"),
		.pool = vm_field(tables, "ConstMethod._constants"),
		.name_index = vm_field(tables, "ConstMethod._name_index"),
		.words = vm_field(tables, "ConstMethod._constMethod_size"),
		.bytecode_bytes = vm_field(tables, "ConstMethod._code_size"),
		.flags = vm_field(tables, "ConstMethod._flags._flags|ConstMethod._flags"),
		.file_index = vm_field(tables, "ConstantPool._source_file_name_index|"
					       "InstanceKlass._source_file_name_index"),
		.pool_has_file_index =
			vm_optional(tables, "ConstantPool._source_file_name_index").bytes,
		.const_method_bytes = vm_bounded(tables, "sizeof ConstMethod", VM_STRUCT_BYTES),
		.instance_klass_bytes = vm_bounded(tables, "sizeof InstanceKlass", VM_STRUCT_BYTES),
		.has_lines_flag =
			vm_constant(tables, "ConstMethodFlags::_misc_has_linenumber_table|"
					    "ConstMethod::_has_linenumber_table"),
		.known = TABLE(struct method, valid_to_compile_id),
	};
}

static void method_clear(struct method *method)
{
	free(method->name);
	free(method->file);
	free(method->lines);
}

void hotspot_methods_clear(struct hotspot_methods *methods)
{
	table_each(struct method, method, &methods->known)
		method_clear(method);
	table_clear(&methods->known);
	methods->known_bytes = 0;
}

static size_t method_bytes(const struct method *method)
{
	return sizeof(*method) + strlen(method->name) + strlen(method->file ?: "") +
	       method->lines_bytes;
}

/* The line table follows the bytecodes. Its length is not stored, so other tables come with it. */
static void read_lines(const struct hotspot_methods *methods, struct remote *remote,
		       const struct vm_struct *constant, struct method *method)
{
	uint64_t start = constant->size + vm_get(constant, methods->bytecode_bytes);
	uint64_t end = vm_get(constant, methods->words) * WORD_BYTES;

	if (!(vm_get(constant, methods->flags) & methods->has_lines_flag) || end <= start)
		return;
	method->lines_bytes = end - start < MAX_LINES_BYTES ? end - start : MAX_LINES_BYTES;
	method->lines = mem_alloc(method->lines_bytes, 1);
	remote_read(remote, constant->address + start, method->lines, method->lines_bytes);
}

static bool read_method(const struct hotspot_methods *methods, struct remote *remote,
			struct method *method)
{
	const struct hotspot_symbols *symbols = methods->symbols;
	scoped_free char *class_name = NULL;
	scoped_free char *name = NULL;
	struct vm_struct constant, pool, klass;

	if (!vm_struct_read(&constant, remote,
			    vm_read(remote, method->address, methods->const_method),
			    methods->const_method_bytes) ||
	    !vm_struct_read(&pool, remote, vm_get(&constant, methods->pool), symbols->pool_bytes) ||
	    !vm_struct_read(&klass, remote, vm_get(&pool, symbols->pool_holder),
			    methods->instance_klass_bytes))
		return false;
	class_name = hotspot_class_name(symbols, remote, &klass);
	name = hotspot_pool_symbol(symbols, remote, &pool, vm_get(&constant, methods->name_index));
	if (!class_name || !name || strpbrk(name, ".;[/"))
		return false;
	method->name = str_format("%s.%s", class_name, name);
	method->file = hotspot_pool_symbol(
		symbols, remote, &pool,
		vm_get(methods->pool_has_file_index ? &pool : &klass, methods->file_index));
	read_lines(methods, remote, &constant, method);
	return !remote->has_failed;
}

static const struct method *find_method(struct hotspot_methods *methods, struct remote *remote,
					struct java_place place)
{
	struct method *known = table_find(&methods->known, &place.method);
	struct method method = { .address = place.method };

	if (known && place.compile_id <= known->valid_to_compile_id)
		return known;
	if (!read_method(methods, remote, &method)) {
		method_clear(&method);
		return NULL;
	}
	if (place.compile_id > methods->newest_compile_id)
		methods->newest_compile_id = place.compile_id;
	method.valid_to_compile_id = methods->newest_compile_id;
	if (known) {
		methods->known_bytes -= method_bytes(known);
		method_clear(known);
		table_remove(&methods->known, &place.method);
	}
	if (methods->known_bytes > MAX_KNOWN_BYTES)
		hotspot_methods_clear(methods);
	methods->known_bytes += method_bytes(&method);
	return table_at(&methods->known, table_intern(&methods->known, &method));
}

static uint32_t unpack_signed(const struct hotspot_symbols *symbols, struct cursor *cursor)
{
	uint32_t folded = hotspot_unpack(symbols, cursor);

	return folded >> 1 ^ -(folded & 1);
}

/* Each entry is a step in bytecodes and in lines: in one byte, or after an escape. 0 if unknown. */
static uint32_t line_at(const struct hotspot_symbols *symbols, const struct method *method,
			int64_t bytecode)
{
	enum {
		ESCAPE = 0xff,
		LINE_BITS = 3
	};
	struct cursor table = { .at = method->lines, .left = method->lines_bytes };
	uint32_t start = 0, line = 0, best_start = 0, best_line = 0;

	for (uint32_t step; (step = cursor_number(&table, 1));) {
		start += step == ESCAPE ? unpack_signed(symbols, &table) : step >> LINE_BITS;
		line += step == ESCAPE ? unpack_signed(symbols, &table) : step % (1 << LINE_BITS);
		if (start <= bytecode && start >= best_start) {
			best_start = start;
			best_line = line;
		}
	}
	return table.failed ? 0 : best_line;
}

bool hotspot_methods_add_frame(struct hotspot_methods *methods, struct remote *remote,
			       struct java_place place, struct code_frames *code)
{
	const struct method *method = find_method(methods, remote, place);

	if (method)
		code_frames_add(code, method->name, method->file,
				line_at(methods->symbols, method, place.bytecode));
	return method;
}
