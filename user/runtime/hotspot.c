/* The reader of HotSpot, OpenJDK's virtual machine. Every offset comes from the JVM's own tables.
 */
#include <errno.h>

#include "runtime/hotspot_classes.h"
#include "runtime/hotspot_code.h"
#include "runtime/hotspot_heap.h"
#include "util/scope.h"

struct hotspot {
	struct hotspot_symbols symbols;
	struct hotspot_classes classes;
	struct hotspot_code code;
};

static void hotspot_close(void *state)
{
	struct hotspot *hotspot = state;

	hotspot_code_clear(&hotspot->code);
	free(hotspot);
}

static int refuse(const struct vm_tables *tables, struct runtime_facts *facts)
{
	*facts = (struct runtime_facts){ 0 };
	if (tables->missing)
		snprintf(facts->problem, sizeof(facts->problem),
			 "its JVM does not describe %.*s, as JDK 11 to 25 do",
			 (int)strcspn(tables->missing, "|"), tables->missing);
	else
		snprintf(facts->problem, sizeof(facts->problem), "its JVM's tables are damaged");
	return -ENOTSUP;
}

/* The loader relocates the pointer to the table, and then a constructor fills in the rest. */
static bool has_tables(struct remote *remote, const struct exports *exports)
{
	uint64_t rows = remote_word(remote, exports_find(exports, "gHotSpotVMLongConstants"));

	return remote_word(remote,
			   exports_find(exports, "gHotSpotVMLongConstantEntryArrayStride")) &&
	       remote_word(remote, rows);
}

static int hotspot_open(struct remote *remote, const struct exports *exports,
			struct runtime_facts *facts, void **state)
{
	scoped(vm_tables_clear) struct vm_tables tables = { 0 };
	struct hotspot *hotspot;

	if (!has_tables(remote, exports))
		return -EAGAIN;
	if (!vm_tables_read(&tables, remote, exports)) {
		tables.missing = NULL;
		return refuse(&tables, facts);
	}
	if (!hotspot_has_started(&tables, remote))
		return tables.missing || remote->has_failed ? refuse(&tables, facts) : -EAGAIN;
	hotspot = mem_alloc(1, sizeof(*hotspot));
	hotspot_heap_describe(&tables, remote, facts);
	hotspot_symbols_init(&hotspot->symbols, &tables, remote);
	hotspot_classes_init(&hotspot->classes, &tables, &hotspot->symbols, &facts->rule);
	hotspot_code_init(&hotspot->code, &tables, remote, &hotspot->symbols, facts);
	if (tables.missing || remote->has_failed || facts->rule.low >= facts->rule.high) {
		hotspot_close(hotspot);
		return refuse(&tables, facts);
	}
	*state = hotspot;
	return 0;
}

static bool hotspot_read_class(void *state, struct remote *remote, const struct class_key *key,
			       struct class_layout *layout)
{
	return hotspot_classes_read(&((struct hotspot *)state)->classes, remote, key, layout);
}

static bool hotspot_read_code(void *state, struct remote *remote, uint64_t address,
			      struct code_frames *code)
{
	return hotspot_code_read(&((struct hotspot *)state)->code, remote, address, code);
}

const struct runtime_ops hotspot_ops = {
	.mark = "gHotSpotVMStructs",
	.prefixes = (const char *const[]){ "gHotSpotVM", NULL },
	.open = hotspot_open,
	.close = hotspot_close,
	.read_class = hotspot_read_class,
	.read_code = hotspot_read_code,
};
