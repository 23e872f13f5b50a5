#include "debuginfo/kernel_symbols.h"

#include <inttypes.h>
#include <string.h>

#include "util/bisect.h"
#include "util/names.h"
#include "util/scope.h"
#include "util/table.h"

#define COLD_SUFFIX ".cold"

enum {
	ADDRESS_LINE_BYTES = sizeof("ffffffff81000000\n") - 1,
	MAX_SYMBOL_BYTES = 1 << 20,
	LAST_SYMBOL_BYTES = 4096,
	UNPADDED_BYTES = 32768, /* up to this, no padding is sought */
	LEAST_PADDING_BYTES = 256,
	STRETCH_BYTES = 16384,
};

/* The symbols that reach into a stretch of addresses. One list of all would be slow to add to. */
struct stretch {
	uint64_t number;

	VEC(struct symbol) known; /* by address */
};

struct known_name {
	name_id name, module;

	uint64_t address; /* 0 if several symbols have this name */
};

struct kernel_symbols {
	const struct finder *finder;
	struct code_range text; /* of vmlinux; from 0 if addresses are hidden */
	struct table stretches;
	struct table asked; /* addresses, so that none with no symbol is asked twice */
	struct table by_name;
	struct names names;
};

static uint64_t address_of(const struct finder *finder, const char *name)
{
	scoped_free char *question = str_format("?%s\n", name);
	scoped_free char *answer = finder->ask_symbols(finder->context, question);

	return answer ? strtoull(answer, NULL, 16) : 0;
}

struct kernel_symbols *kernel_symbols_open(const struct finder *finder)
{
	return mem_new(struct kernel_symbols, .finder = finder,
		       .text = (struct code_range){ address_of(finder, "_stext"),
						    address_of(finder, "_etext") },
		       .stretches = TABLE(struct stretch, known), .asked = TABLE_SET(uint64_t),
		       .by_name = TABLE(struct known_name, address));
}

void kernel_symbols_close(struct kernel_symbols *symbols)
{
	table_each(struct stretch, stretch, &symbols->stretches)
		vec_free(&stretch->known);
	table_clear(&symbols->stretches);
	table_clear(&symbols->asked);
	table_clear(&symbols->by_name);
	names_clear(&symbols->names);
	free(symbols);
}

static size_t count_up_to(const struct stretch *stretch, uint64_t address)
{
	return bisect(at, stretch->known.count, stretch->known.items[at].address <= address);
}

static const struct symbol *known_at(const struct kernel_symbols *symbols, uint64_t address)
{
	const struct stretch *stretch =
		table_find(&symbols->stretches, &(uint64_t){ address / STRETCH_BYTES });
	size_t count = stretch ? count_up_to(stretch, address) : 0;
	const struct symbol *last = count ? &stretch->known.items[count - 1] : NULL;

	return last && address - last->address < last->bytes ? last : NULL;
}

static void insert(struct stretch *stretch, struct symbol symbol)
{
	size_t at = count_up_to(stretch, symbol.address);

	vec_push(&stretch->known, symbol);
	memmove(&stretch->known.items[at + 1], &stretch->known.items[at],
		(stretch->known.count - 1 - at) * sizeof(symbol));
	stretch->known.items[at] = symbol;
}

static void add_symbol(struct kernel_symbols *symbols, struct symbol symbol)
{
	struct known_name key = { .name = names_add(&symbols->names, symbol.name),
				  .module = names_add(&symbols->names, symbol.module) };
	bool is_first;
	struct known_name *named = table_put(&symbols->by_name, &key, &is_first);

	named->address = is_first ? symbol.address : 0;
	symbol.name = names_text(&symbols->names, key.name);
	symbol.module = names_text(&symbols->names, key.module);
	uint64_t number = symbol.address / STRETCH_BYTES;
	uint64_t last =
		number + (symbol.address % STRETCH_BYTES + symbol.bytes - 1) / STRETCH_BYTES;

	for (; number <= last; number++)
		insert(table_put(&symbols->stretches, &number, NULL), symbol);
}

/* Of the padding before a function, or of code and data on arm64. */
static bool is_marker(const char *name)
{
	return name[0] == '$' || starts_with(name, "__pfx_");
}

static bool is_core_text(const struct kernel_symbols *symbols, uint64_t address)
{
	return address >= symbols->text.start && address < symbols->text.end;
}

/* A megabyte of padding follows some thunks that every return runs. It must not be decoded. */
static uint64_t without_padding(const struct kernel_symbols *symbols, uint64_t start,
				uint64_t bytes)
{
	const struct finder *finder = symbols->finder;
	uint8_t code[LEAST_PADDING_BYTES];

	if (bytes <= UNPADDED_BYTES || !is_core_text(symbols, start) || !finder->read_kernel)
		return bytes;
	for (uint64_t at = sizeof(code); at + sizeof(code) <= bytes; at *= 2) {
		if (!finder->read_kernel(finder->context, start + at, code, sizeof(code)) &&
		    memcmp(code, code + 1, sizeof(code) - 1) == 0)
			return at;
	}
	return bytes;
}

/* `line` is "name+0x10/0x80 [module]", or the bare address where no symbol holds it. */
static void take_answer(struct kernel_symbols *symbols, uint64_t address, char *line)
{
	char *rest = line, *name = strsep(&rest, "+");

	if (!rest || !name[0] || known_at(symbols, address))
		return;
	uint64_t offset = strtoull(rest, &rest, 16);
	uint64_t gap = *rest == '/' ? strtoull(rest + 1, &rest, 16) : 0;
	/* The kernel knows no sizes: a symbol runs up to the next, unless that lies too far on. */
	uint64_t bytes = gap <= MAX_SYMBOL_BYTES ? gap : LAST_SYMBOL_BYTES;
	char *module = starts_with(rest, " [") ? rest + 2 : NULL;

	bytes = without_padding(symbols, address - offset, bytes);
	if (offset < bytes && offset <= address && !is_marker(name))
		add_symbol(symbols, (struct symbol){ address - offset, bytes, name,
						     module ? strsep(&module, "]") : NULL });
}

static void ask(struct kernel_symbols *symbols, const uint64_t *addresses, size_t count)
{
	char questions[FINDER_MOST_QUESTIONS * ADDRESS_LINE_BYTES + 1];

	for (size_t i = 0; i < count; i++)
		snprintf(questions + i * ADDRESS_LINE_BYTES, ADDRESS_LINE_BYTES + 1,
			 "%016" PRIx64 "\n", addresses[i]);
	scoped_free char *answers =
		symbols->finder->ask_symbols(symbols->finder->context, questions);
	char *rest = answers;

	for (size_t i = 0; i < count && rest; i++)
		take_answer(symbols, addresses[i], strsep(&rest, "\n"));
}

void kernel_symbols_prefetch(struct kernel_symbols *symbols, const uint64_t *addresses,
			     size_t count)
{
	uint64_t wanted[FINDER_MOST_QUESTIONS];
	size_t wanted_count = 0;

	for (size_t i = 0; symbols->text.start && i < count; i++) {
		bool is_new = (int64_t)addresses[i] < 0 && !known_at(symbols, addresses[i]);

		if (is_new)
			table_put(&symbols->asked, &addresses[i], &is_new);
		if (is_new)
			wanted[wanted_count++] = addresses[i];
		if (wanted_count == ARRAY_SIZE(wanted) || (wanted_count && i + 1 == count)) {
			ask(symbols, wanted, wanted_count);
			wanted_count = 0;
		}
	}
}

static bool symbol_at(struct kernel_symbols *symbols, uint64_t address, struct symbol *symbol)
{
	const struct symbol *known = known_at(symbols, address);

	if (!known) {
		kernel_symbols_prefetch(symbols, &address, 1);
		known = known_at(symbols, address);
	}
	if (known)
		*symbol = *known;
	return known;
}

bool kernel_symbols_function_at(struct kernel_symbols *symbols, uint64_t address,
				struct symbol *function)
{
	if (!symbol_at(symbols, address, function))
		return false;
	if (function->module || is_core_text(symbols, address))
		return true;
	/* The kernel's answer does not say so, as /proc/kallsyms does. What remains is data. */
	function->module = "bpf";
	return starts_with(function->name, "bpf_");
}

bool kernel_symbols_object_at(struct kernel_symbols *symbols, uint64_t address,
			      struct symbol *object)
{
	return !is_core_text(symbols, address) && symbol_at(symbols, address, object);
}

bool kernel_symbols_named(struct kernel_symbols *symbols, const char *name, struct symbol *symbol)
{
	uint64_t address = address_of(symbols->finder, name);

	return address && symbol_at(symbols, address, symbol) && symbol->address == address;
}

static const struct symbol *known_named(const struct kernel_symbols *symbols, const char *name,
					const char *module)
{
	struct known_name key = { .name = names_find(&symbols->names, name),
				  .module = names_find(&symbols->names, module) };
	const struct known_name *named = table_find(&symbols->by_name, &key);

	return named ? known_at(symbols, named->address) : NULL;
}

static struct code_range range_of(const struct symbol *symbol)
{
	return (struct code_range){ symbol->address, symbol->address + symbol->bytes };
}

size_t kernel_symbols_ranges(struct kernel_symbols *symbols, uint64_t address,
			     struct code_range *ranges, size_t capacity)
{
	struct symbol part;

	if (!capacity || !kernel_symbols_function_at(symbols, address, &part))
		return 0;
	const char *suffix = strstr(part.name, COLD_SUFFIX);
	scoped_free char *other_name =
		suffix ? str_format("%.*s", (int)(suffix - part.name), part.name)
		       : str_format("%s" COLD_SUFFIX, part.name);
	const struct symbol *other = known_named(symbols, other_name, part.module);

	ranges[0] = range_of(other && suffix ? other : &part);
	if (!other || capacity < 2)
		return 1;
	ranges[1] = range_of(suffix ? &part : other);
	return 2;
}
