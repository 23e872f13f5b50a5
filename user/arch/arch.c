#include "arch/arch.h"

#include <string.h>

#define OPS_BY_ID(id, word, ops) [id] = &(ops),
static const struct arch_ops *const all[ARCH_COUNT] = { ARCHITECTURES(OPS_BY_ID) };

const struct arch_ops *arch_of(enum arch id)
{
	return id < ARCH_COUNT ? all[id] : NULL;
}

const struct arch_ops *arch_of_elf(unsigned int elf_machine)
{
	for (enum arch id = ARCH_UNKNOWN + 1; id < ARCH_COUNT; id++)
		if (all[id]->elf_machine == elf_machine)
			return all[id];
	return NULL;
}

enum arch arch_named(const char *machine_name)
{
	for (enum arch id = ARCH_UNKNOWN + 1; id < ARCH_COUNT; id++) {
		const char *const *names = all[id]->machine_names;

		if (!strcmp(machine_name, names[0]) ||
		    (names[1] && !strcmp(machine_name, names[1])))
			return id;
	}
	return ARCH_UNKNOWN;
}

const struct isa *isa_of(enum arch id)
{
	return arch_of(id) ? &arch_of(id)->isa : NULL;
}
