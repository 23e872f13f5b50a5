/*
 * The input is a JVM's memory, at IMAGE_START. It begins with the exported variables, in the order
 * of `exported`, and then a list of addresses to ask about.
 */
#include "fuzz.h"
#include "image.h"
#include "runtime/runtime.h"

enum {
	QUESTIONS = 8
};

#define ROWS(table) "gHotSpotVM" table "s", "gHotSpotVM" table "EntryArrayStride"
#define COLUMN(table, column) "gHotSpotVM" table "Entry" column "Offset"

static char *const exported[] = {
	ROWS("Type"),
	COLUMN("Type", "TypeName"),
	COLUMN("Type", "Size"),
	ROWS("Struct"),
	COLUMN("Struct", "TypeName"),
	COLUMN("Struct", "FieldName"),
	COLUMN("Struct", "TypeString"),
	COLUMN("Struct", "IsStatic"),
	COLUMN("Struct", "Offset"),
	COLUMN("Struct", "Address"),
	ROWS("IntConstant"),
	COLUMN("IntConstant", "Name"),
	COLUMN("IntConstant", "Value"),
	ROWS("LongConstant"),
	COLUMN("LongConstant", "Name"),
	COLUMN("LongConstant", "Value"),
};

static void ask_class(void *state, struct remote *remote, struct class_key key)
{
	scoped(class_layout_clear) struct class_layout layout = { 0 };

	if (!hotspot_ops.read_class(state, question(remote), &key, &layout))
		return;
	require(layout.name && *layout.name);
	vec_each(field, &layout.fields)
		require(*field->name);
}

static void ask_code(void *state, struct remote *remote, uint64_t address)
{
	scoped(code_frames_clear) struct code_frames code = { 0 };

	if (!hotspot_ops.read_code(state, question(remote), address, &code))
		return;
	require(code.frames.count && code.start <= address);
	vec_each(frame, &code.frames)
		require(*frame->function);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct remote remote = { .context = &(struct image){ data, size } };
	struct runtime_facts facts = { 0 };
	struct exports exports = { 0 };
	uint64_t at = IMAGE_START;
	void *state;
	int error;

	for (size_t i = 0; i < ARRAY_SIZE(exported); i++, at += sizeof(uint64_t))
		vec_push(&exports.symbols, { exported[i], at, sizeof(uint64_t) });
	error = hotspot_ops.open(question(&remote), &exports, &facts, &state);
	vec_free(&exports.symbols);
	if (error)
		return 0;
	for (int i = 0; i < QUESTIONS; i++, at += sizeof(uint64_t)) {
		uint64_t address = remote_word(question(&remote), at);

		ask_class(state, &remote, (struct class_key){ .address = address });
		ask_class(state, &remote,
			  (struct class_key){ .address = address, .is_static = true });
		ask_code(state, &remote, address);
	}
	hotspot_ops.close(state);
	return 0;
}
