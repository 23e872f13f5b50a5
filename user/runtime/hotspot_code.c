#include "runtime/hotspot_code.h"

enum {
	FREE_SEGMENT = 0xff,
	MAP_WINDOW_BYTES = 1024,
	MAX_MAP_WINDOWS = 128,
	MAX_BLOB_NAME_BYTES = 128,
	WORD_BYTES = 8,
};

static struct code_heap read_heap(struct vm_tables *tables, struct remote *remote, uint64_t heap)
{
	uint64_t memory = heap + vm_field(tables, "CodeHeap._memory").offset;
	uint64_t map = heap + vm_field(tables, "CodeHeap._segmap").offset;
	struct vm_field low = vm_field(tables, "VirtualSpace._low_boundary");

	return (struct code_heap){
		.start = vm_read(remote, memory, low),
		.end = vm_read(remote, memory, vm_field(tables, "VirtualSpace._high_boundary")),
		.segment_map = vm_read(remote, map, low),
		.segment_shift =
			vm_read(remote, heap, vm_field(tables, "CodeHeap._log2_segment_size")) % 64,
	};
}

static void read_heaps(struct hotspot_code *cache, struct vm_tables *tables, struct remote *remote)
{
	uint64_t list = vm_read(remote, 0, vm_field(tables, "CodeCache._heaps"));
	uint64_t count = vm_read(
		remote, list, vm_field(tables, "GrowableArrayBase._len|GenericGrowableArray._len"));
	uint64_t heaps =
		remote_word(remote, list + vm_field(tables, "GrowableArray<int>._data").offset);

	for (size_t i = 0; i < count && i < MAX_CODE_HEAPS; i++)
		cache->heaps[i] =
			read_heap(tables, remote, remote_word(remote, heaps + i * WORD_BYTES));
}

void hotspot_code_init(struct hotspot_code *cache, struct vm_tables *tables, struct remote *remote,
		       const struct hotspot_symbols *symbols, struct runtime_facts *facts)
{
	*cache = (struct hotspot_code){
		.block_is_used = vm_field(tables, "HeapBlock::Header._used"),
		.blob_name = vm_field(tables, "CodeBlob._name"),
		.blob_size = vm_field(tables, "CodeBlob._size"),
		.code_begin = vm_optional(tables, "CodeBlob._code_begin"),
		.block_bytes = vm_bounded(tables, "sizeof HeapBlock", VM_STRUCT_BYTES),
		.blob_bytes = vm_bounded(tables, "sizeof CodeBlob", VM_STRUCT_BYTES),
		.nmethod_bytes = vm_bounded(tables, "sizeof nmethod", VM_STRUCT_BYTES),
	};
	if (!cache->code_begin.bytes)
		cache->code_offset = vm_field(tables, "CodeBlob._code_offset");
	hotspot_methods_init(&cache->methods, tables, symbols);
	hotspot_scopes_init(&cache->scopes, tables);
	read_heaps(cache, tables, remote);
	runtime_add_area(facts, "[code cache]",
			 vm_read(remote, 0, vm_field(tables, "CodeCache._low_bound")),
			 vm_read(remote, 0, vm_field(tables, "CodeCache._high_bound")));
}

void hotspot_code_clear(struct hotspot_code *cache)
{
	hotspot_methods_clear(&cache->methods);
}

/* The map has a byte for each segment: how many to go back towards the start of its block. */
static uint64_t find_block_in(const struct code_heap *heap, struct remote *remote, uint64_t address)
{
	uint64_t segment = (address - heap->start) >> heap->segment_shift;
	uint8_t map[MAP_WINDOW_BYTES];

	for (int window = 0; window < MAX_MAP_WINDOWS; window++) {
		uint64_t first = segment < sizeof(map) ? 0 : segment - sizeof(map) + 1;

		if (!remote_read(remote, heap->segment_map + first, map, segment - first + 1))
			return 0;
		while (segment >= first) {
			uint8_t back = map[segment - first];

			if (!back)
				return heap->start + (segment << heap->segment_shift);
			if (back == FREE_SEGMENT || back > segment)
				return 0;
			segment -= back;
		}
	}
	return 0;
}

/* 0 if the address is in no block that is in use. */
static uint64_t find_blob(const struct hotspot_code *cache, struct remote *remote, uint64_t address)
{
	for (const struct code_heap *heap = cache->heaps; heap < cache->heaps + MAX_CODE_HEAPS;
	     heap++) {
		uint64_t block;

		if (address < heap->start || address >= heap->end)
			continue;
		block = find_block_in(heap, remote, address);
		if (block && vm_read(remote, block, cache->block_is_used))
			return block + cache->block_bytes;
	}
	return 0;
}

bool hotspot_code_read(struct hotspot_code *cache, struct remote *remote, uint64_t address,
		       struct code_frames *code)
{
	uint64_t at = find_blob(cache, remote, address), name_at;
	char name[MAX_BLOB_NAME_BYTES] = "nmethod";
	struct vm_struct blob;

	if (!at || !vm_struct_read(&blob, remote, at, cache->blob_bytes))
		return false;
	code->start = cache->code_begin.bytes ? vm_get(&blob, cache->code_begin)
					      : at + vm_get(&blob, cache->code_offset);
	name_at = vm_get(&blob, cache->blob_name);
	if (!name_at || address < code->start || address - at >= vm_get(&blob, cache->blob_size))
		return false;
	if (name_at != cache->nmethod_name && !remote_text(remote, name_at, name, sizeof(name)))
		return false;
	if (!same_text(name, "nmethod") && !same_text(name, "native nmethod")) {
		code_frames_add(code, name, NULL, 0);
		return hotspot_is_name(name, strlen(name));
	}
	cache->nmethod_name = name_at;
	return vm_struct_read(&blob, remote, at, cache->nmethod_bytes) &&
	       hotspot_scopes_read(&cache->scopes, &cache->methods, remote, &blob,
				   address - code->start, code);
}
