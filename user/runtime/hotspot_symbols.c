#include "runtime/hotspot_symbols.h"

#include "util/scope.h"

enum {
	MAX_SYMBOL_BYTES = 2048,
	USUAL_SYMBOL_BYTES = 128,
	SMALLEST_PAGE_BYTES = 4096,
	MAX_DIMENSIONS = 255,
};

static const struct primitive {
	const char *name;
	char letter;
	uint8_t bytes;
} primitives[] = {
	{ "boolean", 'Z', 1 }, { "byte", 'B', 1 },  { "char", 'C', 2 }, { "short", 'S', 2 },
	{ "int", 'I', 4 },     { "float", 'F', 4 }, { "long", 'J', 8 }, { "double", 'D', 8 },
};

/* JDK 12 to 14 keep it above a count. */
static struct vm_field find_symbol_length(struct vm_tables *tables)
{
	struct vm_field packed = vm_optional(tables, "Symbol._length_and_refcount");

	if (packed.bytes)
		return (struct vm_field){ packed.offset + sizeof(uint16_t), sizeof(uint16_t) };
	return vm_field(tables, "Symbol._length");
}

void hotspot_symbols_init(struct hotspot_symbols *symbols, struct vm_tables *tables,
			  struct remote *remote)
{
	struct vm_field release = vm_field(tables, "Abstract_VM_Version._vm_major_version");

	*symbols = (struct hotspot_symbols){
		.symbol_length = find_symbol_length(tables),
		.symbol_body =
			vm_bounded(tables, "Symbol._body|Symbol._body[0]", USUAL_SYMBOL_BYTES),
		.pool_holder = vm_field(tables, "ConstantPool._pool_holder"),
		.pool_length = vm_field(tables, "ConstantPool._length"),
		.pool_bytes = vm_bounded(tables, "sizeof ConstantPool", VM_STRUCT_BYTES),
		.klass_name = vm_field(tables, "Klass._name"),
		/* Nothing in the tables shows that JDK 20 changed the coding. */
		.excluded_bytes = vm_read(remote, 0, release) >= 20,
	};
}

bool hotspot_is_name(const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if ((uint8_t)text[i] < ' ')
			return false;
	return length;
}

char *hotspot_symbol(const struct hotspot_symbols *symbols, struct remote *remote, uint64_t symbol)
{
	uint32_t in_page = SMALLEST_PAGE_BYTES - symbol % SMALLEST_PAGE_BYTES;
	uint32_t body = symbols->symbol_body;
	uint32_t ahead = in_page < USUAL_SYMBOL_BYTES ? in_page : USUAL_SYMBOL_BYTES;
	char text[MAX_SYMBOL_BYTES];
	struct vm_struct head;
	uint64_t length;

	/* Most come whole with their length, but the next page may not be there. */
	if (!vm_struct_read(&head, remote, symbol, ahead > body ? ahead : body))
		return NULL;
	length = vm_get(&head, symbols->symbol_length);
	if (length >= sizeof(text))
		return NULL;
	if (body + length <= head.size)
		memcpy(text, head.bytes + body, length);
	else
		remote_read(remote, symbol + body, text, length);
	text[length] = 0;
	return hotspot_is_name(text, length) ? str_copy(text) : NULL;
}

char *hotspot_pool_symbol(const struct hotspot_symbols *symbols, struct remote *remote,
			  const struct vm_struct *pool, uint32_t index)
{
	uint64_t slot = pool->address + symbols->pool_bytes + index * sizeof(uint64_t);

	if (!index || index >= vm_get(pool, symbols->pool_length))
		return NULL;
	return hotspot_symbol(symbols, remote, remote_word(remote, slot) & ~1ULL);
}

/* Cuts `name` where it ends with `mark` and digits, and keeps `kept` bytes of the mark. */
static void cut_number(char *name, const char *mark, const char *digits, size_t kept)
{
	for (char *at = name; (at = strstr(at, mark)); at++) {
		const char *number = at + strlen(mark);

		if (at > name && *number && !number[strspn(number, digits)]) {
			at[kept] = 0;
			return;
		}
	}
}

/* Respells "java/util/Map$Entry" in place. NULL if it cannot be a class. */
static char *dotted(char *name)
{
	if (!*name || strpbrk(name, ".;["))
		return NULL;
	cut_number(name, "+0x", "0123456789abcdef", 0);
	cut_number(name, "$$Lambda$", "0123456789", strlen("$$Lambda"));
	for (char *at = name; (at = strchr(at, '/'));)
		*at = '.';
	return name;
}

static const struct primitive *find_primitive(const char *descriptor)
{
	for (size_t i = 0; i < ARRAY_SIZE(primitives); i++)
		if (descriptor[0] == primitives[i].letter && !descriptor[1])
			return &primitives[i];
	return NULL;
}

/* Of a descriptor that is no array's, which it may overwrite. */
static const char *element_name(char *descriptor)
{
	const struct primitive *primitive = find_primitive(descriptor);
	size_t length = strlen(descriptor);

	if (primitive)
		return primitive->name;
	if (descriptor[0] != 'L' || descriptor[length - 1] != ';')
		return NULL;
	descriptor[length - 1] = 0;
	return dotted(descriptor + 1);
}

char *hotspot_type_name(const char *descriptor)
{
	size_t dimensions = strspn(descriptor ?: "", "[");
	char brackets[2 * MAX_DIMENSIONS + 1] = "";
	scoped_free char *copy = str_copy(descriptor);
	const char *element = copy ? element_name(copy + dimensions) : NULL;

	if (!element || dimensions > MAX_DIMENSIONS)
		return NULL;
	for (size_t i = 0; i < 2 * dimensions; i++)
		brackets[i] = "[]"[i % 2];
	return str_format("%s%s", element, brackets);
}

uint32_t hotspot_type_bytes(const char *descriptor, uint32_t reference_bytes)
{
	const struct primitive *primitive = find_primitive(descriptor);

	return primitive ? primitive->bytes : reference_bytes;
}

char *hotspot_class_name(const struct hotspot_symbols *symbols, struct remote *remote,
			 const struct vm_struct *klass)
{
	scoped_free char *name =
		hotspot_symbol(symbols, remote, vm_get(klass, symbols->klass_name));

	if (!name)
		return NULL;
	return name[0] == '[' ? hotspot_type_name(name) : str_copy(dotted(name));
}

uint32_t hotspot_unpack(const struct hotspot_symbols *symbols, struct cursor *cursor)
{
	enum {
		MAX_BYTES = 5,
		BITS_A_BYTE = 6,
		FIRST_THAT_GOES_ON = 192
	};
	uint32_t sum = 0;

	for (int i = 0; i < MAX_BYTES; i++) {
		uint32_t byte = cursor_number(cursor, 1);

		cursor->failed |= byte < symbols->excluded_bytes;
		sum += (byte - symbols->excluded_bytes) << BITS_A_BYTE * i;
		if (byte < FIRST_THAT_GOES_ON)
			break;
	}
	return sum;
}
