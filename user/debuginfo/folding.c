#include "debuginfo/folding.h"

#include <ctype.h>
#include <string.h>
#include <xxhash.h>

#include "debuginfo/die.h"

enum {
	MAX_NAMES = 16,
	SCAN_MAX_ENTRIES = 3 << 20,
};

static bool is_mangled(const char *name)
{
	return starts_with(name, "_Z") || starts_with(name, "_R") || strstr(name, "_MOD_");
}

/* One may have a suffix such as .localalias, or they may be two variants of one constructor. */
static bool name_one_function(const char *a, const char *b)
{
	size_t at = 0;

	while (a[at] && a[at] == b[at])
		at++;
	if (strchr(".@", a[at]) && strchr(".@", b[at]))
		return true;
	return at && strchr("CDI", a[at - 1]) && isdigit((unsigned char)a[at]) &&
	       isdigit((unsigned char)b[at]) && a[at] < '3' && b[at] < '3' &&
	       strcmp(a + at + 1, b + at + 1) == 0;
}

static uint64_t key_of(const char *name)
{
	return XXH3_64bits(name, strcspn(name, ".@"));
}

static void list_functions(struct die_directory *functions)
{
	size_t budget = SCAN_MAX_ENTRIES;
	Dwarf_CU *cursor = NULL;
	Dwarf_Die unit;

	while (budget && debug_info_next_unit(functions->info, &cursor, &unit)) {
		die_each_child(child, &unit)
		{
			if (!--budget)
				break;
			if (die_tag(&child) == DW_TAG_subprogram &&
			    !die_has(&child, DW_AT_declaration) && die_name(&child))
				table_intern(
					&functions->found,
					&(struct directory_entry){ .key = key_of(die_name(&child)),
								   .die = child });
		}
	}
	die_directory_complete(functions);
}

/* An alias has no definition of its own. */
static bool is_defined(struct die_directory *functions, const char *name, Dwarf_Die *die)
{
	die_directory_load(functions);
	if (!functions->is_complete)
		list_functions(functions);
	return die_directory_find(functions, key_of(name), die);
}

static bool are_twins(struct die_directory *functions, const char *a, const char *b)
{
	Dwarf_Die of_a, of_b;

	if (name_one_function(a, b))
		return false;
	if (is_mangled(a) && is_mangled(b))
		return true;
	/* Libraries have many aliases with reserved names, which are not worth a search. */
	return a[0] != '_' && b[0] != '_' && is_defined(functions, a, &of_a) &&
	       is_defined(functions, b, &of_b) && of_a.addr != of_b.addr;
}

bool function_is_folded(struct binary *binary, struct die_directory *functions, uint64_t entry)
{
	const char *names[MAX_NAMES];
	size_t count = binary_function_names(binary, entry, names, MAX_NAMES);

	for (size_t i = 0; i < count; i++) {
		for (size_t other = 0; other < i; other++) {
			if (are_twins(functions, names[i], names[other]))
				return true;
		}
	}
	return false;
}
