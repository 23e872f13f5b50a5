#include "runtime/hotspot_heap.h"

#define CLASS_CLASS                                                                                \
	"vmClasses._klasses[static_cast<int>(vmClassID::Class_klass_knum)]|"                       \
	"SystemDictionary._well_known_klasses[SystemDictionary::Class_klass_knum]"

enum {
	WORD_BYTES = 8,
	MAX_SHIFT = 32
};

struct range {
	uint64_t start, end;
};

static uint64_t read_static(struct vm_tables *tables, struct remote *remote, const char *names)
{
	return vm_read(remote, 0, vm_field(tables, names));
}

bool hotspot_has_started(struct vm_tables *tables, struct remote *remote)
{
	return read_static(tables, remote, CLASS_CLASS) &&
	       read_static(tables, remote, "java_lang_Class._klass_offset");
}

static struct range read_region(struct vm_tables *tables, struct remote *remote, uint64_t region)
{
	uint64_t start = vm_read(remote, region, vm_field(tables, "MemRegion._start"));
	uint64_t words = vm_read(remote, region, vm_field(tables, "MemRegion._word_size"));

	return (struct range){ start, start + words * WORD_BYTES };
}

/*
 * ZGC's heap starts at the bit above its offsets. The older kind maps it again at the next two
 * bits, one for each colour of a pointer. JDK 21 to 23 have both kinds, and call the older one X.
 */
static struct range read_z_heap(struct vm_tables *tables, struct remote *remote)
{
	bool is_x = vm_optional(tables, "-XX:ZGenerational").bytes &&
		    vm_optional(tables, "XGlobalsForVMStructs._instance_p").bytes &&
		    !vm_flag_is_on(tables, remote, "-XX:ZGenerational");
	bool has_views =
		is_x || vm_optional(tables, "ZGlobalsForVMStructs._ZAddressGoodMask").bytes;
	uint64_t globals = read_static(tables, remote,
				       is_x ? "XGlobalsForVMStructs._instance_p"
					    : "ZGlobalsForVMStructs._instance_p");
	struct vm_field mask = vm_field(tables, is_x ? "XGlobalsForVMStructs._XAddressOffsetMask"
						     : "ZGlobalsForVMStructs._ZAddressOffsetMask");
	uint64_t view_bytes = remote_word(remote, vm_read(remote, globals, mask)) + 1;

	return (struct range){ view_bytes, view_bytes * (has_views ? 5 : 2) };
}

static struct range read_heap(struct vm_tables *tables, struct remote *remote)
{
	uint64_t heap = read_static(tables, remote, "Universe._collectedHeap");
	struct range reserved = read_region(
		tables, remote, heap + vm_field(tables, "CollectedHeap._reserved").offset);

	if (!reserved.start && vm_flag_is_on(tables, remote, "-XX:UseZGC"))
		return read_z_heap(tables, remote);
	return reserved;
}

/* Empty unless the collector's barriers have one. */
static struct range read_card_table(struct vm_tables *tables, struct remote *remote)
{
	uint64_t barriers = read_static(tables, remote, "BarrierSet._barrier_set");
	uint64_t kind = vm_read(remote, barriers + vm_field(tables, "BarrierSet._fake_rtti").offset,
				vm_field(tables, "BarrierSet::FakeRtti._concrete_tag"));
	struct vm_field g1 = vm_optional(tables, "BarrierSet::G1BarrierSet");
	uint64_t table, start;

	if (kind != vm_constant(tables, "BarrierSet::CardTableBarrierSet") &&
	    (!g1.bytes || kind != g1.offset))
		return (struct range){ 0 };
	table = vm_read(remote, barriers, vm_field(tables, "CardTableBarrierSet._card_table"));
	start = vm_read(remote, table, vm_field(tables, "CardTable._byte_map"));
	return (struct range){
		start, start + vm_read(remote, table, vm_field(tables, "CardTable._byte_map_size"))
	};
}

static uint8_t read_shift(struct vm_tables *tables, struct remote *remote, const char *names)
{
	uint64_t shift = read_static(tables, remote, names);

	if (shift > MAX_SHIFT)
		remote->has_failed = true;
	return shift;
}

static void describe_references(struct vm_tables *tables, struct remote *remote,
				struct object_rule *rule)
{
	if (!vm_flag_is_on(tables, remote, "-XX:UseCompressedOops"))
		return;
	rule->has_narrow_pointers = true;
	rule->narrow_base = read_static(tables, remote,
					"CompressedOops._base|CompressedOops._narrow_oop._base|"
					"Universe._narrow_oop._base");
	rule->narrow_shift = read_shift(tables, remote,
					"CompressedOops._shift|CompressedOops._narrow_oop._shift|"
					"Universe._narrow_oop._shift");
}

static void describe_header(struct vm_tables *tables, struct remote *remote,
			    struct object_rule *rule)
{
	rule->header_offset = vm_bounded(tables, "oopDesc._metadata._klass", UINT8_MAX);
	rule->header_bytes = WORD_BYTES;
	if (!vm_read(remote, 0, vm_field(tables, "-XX:UseCompressedClassPointers")))
		return;
	rule->class_base = read_static(tables, remote,
				       "CompressedKlassPointers._base|"
				       "CompressedKlassPointers._narrow_klass._base|"
				       "Universe._narrow_klass._base");
	rule->class_shift = read_shift(tables, remote,
				       "CompressedKlassPointers._shift|"
				       "CompressedKlassPointers._narrow_klass._shift|"
				       "Universe._narrow_klass._shift");
	if (vm_flag_is_on(tables, remote, "-XX:UseCompactObjectHeaders")) {
		rule->header_offset = vm_bounded(tables, "oopDesc._mark", UINT8_MAX);
		rule->header_shift = vm_bounded(tables, "markWord::klass_shift", 64);
	} else {
		rule->header_bytes = sizeof(uint32_t);
	}
}

/* Each class holds the offset at which a test for its subclasses looks: one of ten values. */
static void describe_check(struct vm_tables *tables, struct object_rule *rule)
{
	uint32_t cache = vm_bounded(tables, "Klass._secondary_super_cache", VM_STRUCT_BYTES);
	uint32_t first = vm_bounded(tables, "Klass._primary_supers[0]", VM_STRUCT_BYTES);
	uint32_t last =
		first + (vm_bounded(tables, "Klass::_primary_super_limit", 64) - 1) * WORD_BYTES;

	rule->check_offset =
		(int16_t)vm_bounded(tables, "Klass._super_check_offset", VM_STRUCT_BYTES);
	rule->check_mask = UINT32_MAX;
	rule->check_low = cache < first ? cache : first;
	rule->check_span = (cache > last ? cache : last) - rule->check_low;
}

/*
 * A new class often gets both the address of an unloaded one and the address of its name. But each
 * name has 16 random bits, which from JDK 15 lie above a count that changes.
 */
static void describe_stamp(struct vm_tables *tables, struct object_rule *rule)
{
	bool is_packed = vm_optional(tables, "Symbol._hash_and_refcount").bytes;

	rule->stamp_offset = (int16_t)vm_bounded(tables, "Klass._name", VM_STRUCT_BYTES);
	rule->stamp_target_offset =
		vm_bounded(tables, "Symbol._hash_and_refcount|Symbol._identity_hash", INT8_MAX) +
		(is_packed ? sizeof(uint16_t) : 0);
}

void hotspot_heap_describe(struct vm_tables *tables, struct remote *remote,
			   struct runtime_facts *facts)
{
	struct range heap = read_heap(tables, remote), cards = read_card_table(tables, remote);

	facts->rule = (struct object_rule){
		.low = heap.start,
		.high = heap.end,
		.mirror_class = read_static(tables, remote, CLASS_CLASS),
		.mirror_offset = read_static(tables, remote, "java_lang_Class._klass_offset"),
	};
	describe_references(tables, remote, &facts->rule);
	describe_header(tables, remote, &facts->rule);
	describe_check(tables, &facts->rule);
	describe_stamp(tables, &facts->rule);
	runtime_add_area(facts, "[java heap]", heap.start, heap.end);
	runtime_add_area(facts, "[card table]", cards.start, cards.end);
}
