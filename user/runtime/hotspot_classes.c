#include "runtime/hotspot_classes.h"

#include "util/scope.h"

enum {
	WORD_BYTES = 8,
	MAX_SUPERS = 256,
	MAX_INSTANCE_BYTES = 1 << 24
};

/* One question. */
struct reading {
	const struct hotspot_classes *classes;
	struct remote *remote;
	struct class_layout *layout;
};

/* A class that is no array, with its constants. */
struct instance_class {
	struct vm_struct klass, pool;
};

void hotspot_classes_init(struct hotspot_classes *classes, struct vm_tables *tables,
			  const struct hotspot_symbols *symbols, const struct object_rule *rule)
{
	*classes = (struct hotspot_classes){
		.symbols = symbols,
		.rule = *rule,
		.klass_bytes = vm_bounded(tables, "sizeof Klass", VM_STRUCT_BYTES),
		.instance_klass_bytes = vm_bounded(tables, "sizeof InstanceKlass", VM_STRUCT_BYTES),
		.super = vm_field(tables, "Klass._super"),
		.super_check_offset = vm_field(tables, "Klass._super_check_offset"),
		.secondary_super_cache = vm_constant(tables, "Klass._secondary_super_cache"),
		.layout_helper = vm_field(tables, "Klass._layout_helper"),
		.pool = vm_field(tables, "InstanceKlass._constants"),
		.static_words = vm_field(tables, "InstanceKlass._static_field_size"),
		.helper = { vm_constant(tables, "Klass::_lh_instance_slow_path_bit"),
			    vm_bounded(tables, "Klass::_lh_header_size_shift", 32),
			    vm_constant(tables, "Klass::_lh_header_size_mask"),
			    vm_bounded(tables, "Klass::_lh_log2_element_size_shift", 32),
			    vm_constant(tables, "Klass::_lh_log2_element_size_mask") },
		.own_symbols =
			vm_field(tables, "Symbol._vm_symbols[0]|vmSymbols._symbols[0]").offset,
		.own_symbol_count = vm_constant(tables, "vmSymbols::SID_LIMIT"),
	};
	hotspot_fields_init(&classes->fields, tables);
}

/* A class is among its own supers, unless it is an interface or very deep. */
static bool read_klass(const struct reading *reading, uint64_t address, struct vm_struct *klass)
{
	const struct hotspot_classes *classes = reading->classes;
	struct vm_field own_slot = { .bytes = WORD_BYTES };

	if (!vm_struct_read(klass, reading->remote, address, classes->klass_bytes))
		return false;
	own_slot.offset = vm_get(klass, classes->super_check_offset);
	return own_slot.offset == classes->secondary_super_cache ||
	       vm_get(klass, own_slot) == address;
}

static bool read_instance_class(const struct reading *reading, uint64_t address,
				struct instance_class *class)
{
	const struct hotspot_classes *classes = reading->classes;

	return vm_struct_read(&class->klass, reading->remote, address,
			      classes->instance_klass_bytes) &&
	       vm_struct_read(&class->pool, reading->remote, vm_get(&class->klass, classes->pool),
			      classes->symbols->pool_bytes) &&
	       vm_get(&class->pool, classes->symbols->pool_holder) == address;
}

static uint32_t instance_bytes(const struct hotspot_classes *classes, const struct vm_struct *klass)
{
	return vm_get(klass, classes->layout_helper) & ~classes->helper.slow_path_bit;
}

/* Returns where it ends. A compact header has the class in its mark. */
static uint32_t add_header(const struct reading *reading)
{
	const struct object_rule *rule = &reading->classes->rule;

	class_layout_add(reading->layout, "(mark)", NULL, 0, WORD_BYTES);
	if (rule->header_offset)
		class_layout_add(reading->layout, "(class)", NULL, rule->header_offset,
				 rule->header_bytes);
	return rule->header_offset + rule->header_bytes;
}

static char *field_symbol(const struct reading *reading, const struct instance_class *class,
			  const struct java_field *field, uint32_t index)
{
	const struct hotspot_classes *classes = reading->classes;
	uint64_t slot = classes->own_symbols + (uint64_t)index * WORD_BYTES;

	if (!field->is_injected)
		return hotspot_pool_symbol(classes->symbols, reading->remote, &class->pool, index);
	if (index >= classes->own_symbol_count)
		return NULL;
	return hotspot_symbol(classes->symbols, reading->remote,
			      remote_word(reading->remote, slot));
}

static bool has_field(const struct class_layout *layout, const char *name)
{
	vec_each(field, &layout->fields)
		if (same_text(field->name, name))
			return true;
	return false;
}

/* One that the JVM injected goes in brackets, and one that a subclass hides gets its class's name.
 */
static char *field_name(const struct reading *reading, const struct instance_class *class,
			const struct java_field *field, const char *symbol)
{
	scoped_free char *owner = NULL;

	if (field->is_injected)
		return str_format("(%s)", symbol);
	if (!has_field(reading->layout, symbol))
		return str_copy(symbol);
	owner = hotspot_class_name(reading->classes->symbols, reading->remote, &class->klass);
	return str_format("%s.%s", owner ?: "super", symbol);
}

static bool add_field(const struct reading *reading, const struct instance_class *class,
		      const struct java_field *field)
{
	scoped_free char *symbol = field_symbol(reading, class, field, field->name);
	scoped_free char *descriptor = field_symbol(reading, class, field, field->descriptor);
	scoped_free char *type_name = hotspot_type_name(descriptor);
	scoped_free char *name = NULL;
	uint32_t bytes;

	if (!symbol || !type_name || strpbrk(symbol, ".;[/"))
		return false;
	name = field_name(reading, class, field, symbol);
	bytes = hotspot_type_bytes(descriptor, reading->classes->rule.has_narrow_pointers ? 4 : 8);
	class_layout_add(reading->layout, name, type_name, field->offset, bytes);
	return (uint64_t)field->offset + bytes <= reading->layout->bytes;
}

static bool add_declared_fields(const struct reading *reading, const struct instance_class *class,
				bool statics)
{
	const struct hotspot_classes *classes = reading->classes;
	struct java_fields fields = { 0 };
	bool is_sound = hotspot_fields_read(&classes->fields, classes->symbols, reading->remote,
					    &class->klass, &fields);

	vec_each(field, &fields.all)
		if (is_sound && field->is_static == statics &&
		    reading->layout->fields.count < RUNTIME_MAX_FIELDS)
			is_sound = add_field(reading, class, field);
	vec_free(&fields.all);
	return is_sound;
}

static bool describe_instance(const struct reading *reading, const struct vm_struct *klass)
{
	uint64_t address = klass->address;
	struct instance_class class;

	reading->layout->bytes = instance_bytes(reading->classes, klass);
	add_header(reading);
	for (int depth = 0; address && depth < MAX_SUPERS; depth++) {
		if (!read_instance_class(reading, address, &class) ||
		    !add_declared_fields(reading, &class, false))
			return false;
		address = vm_get(&class.klass, reading->classes->super);
	}
	return !address;
}

static bool describe_array(const struct reading *reading, uint32_t helper)
{
	const struct hotspot_classes *classes = reading->classes;
	uint32_t log2 = helper >> classes->helper.element_shift & classes->helper.element_mask;
	uint32_t length_at = add_header(reading);

	if (log2 > 3)
		return false;
	class_layout_add(reading->layout, "length", "int", length_at, sizeof(int32_t));
	reading->layout->bytes =
		helper >> classes->helper.header_shift & classes->helper.header_mask;
	reading->layout->element_bytes = 1U << log2;
	return length_at + sizeof(int32_t) <= reading->layout->bytes;
}

/* They follow the fields of the class's java.lang.Class object, which count as one member here. */
static bool describe_statics(const struct reading *reading, uint64_t address, bool is_array)
{
	const struct hotspot_classes *classes = reading->classes;
	struct class_layout *layout = reading->layout;
	uint32_t header_end = add_header(reading);
	struct instance_class class;
	struct vm_struct mirror;

	if (!read_klass(reading, classes->rule.mirror_class, &mirror))
		return false;
	layout->bytes = instance_bytes(classes, &mirror);
	if (layout->bytes <= header_end)
		return false;
	class_layout_add(layout, "(mirror)", "java.lang.Class", header_end,
			 layout->bytes - header_end);
	if (is_array)
		return true;
	if (!read_instance_class(reading, address, &class))
		return false;
	layout->bytes += vm_get(&class.klass, classes->static_words) * WORD_BYTES;
	return add_declared_fields(reading, &class, true);
}

bool hotspot_classes_read(const struct hotspot_classes *classes, struct remote *remote,
			  const struct class_key *key, struct class_layout *layout)
{
	struct reading reading = { classes, remote, layout };
	scoped_free char *name = NULL;
	struct vm_struct klass;
	int32_t helper;
	bool is_sound;

	if (!read_klass(&reading, key->address, &klass))
		return false;
	name = hotspot_class_name(classes->symbols, remote, &klass);
	helper = (int32_t)vm_get(&klass, classes->layout_helper);
	if (!name || (helper < 0) != !!strchr(name, '['))
		return false;
	layout->name = str_format(key->is_static ? "static %s" : "%s", name);
	if (key->is_static)
		is_sound = describe_statics(&reading, key->address, helper < 0);
	else if (helper < 0)
		is_sound = describe_array(&reading, helper);
	else
		is_sound = describe_instance(&reading, &klass);
	return is_sound && layout->bytes < MAX_INSTANCE_BYTES;
}
