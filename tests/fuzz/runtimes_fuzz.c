/*
 * The readers of V8, CPython and C++. The input is a process's memory, at IMAGE_START. It begins
 * with addresses to ask about, and then lists the exports: an address and a name, to an empty name.
 */
#include "fuzz.h"
#include "image.h"
#include "runtime/runtime.h"

enum {
	QUESTIONS = 8,
};

static void require_printable(const char *name)
{
	require(name && *name);
	for (; *name; name++)
		require(*name >= ' ' && *name <= '~');
}

static void ask_class(const struct runtime_ops *ops, void *state, struct remote *remote,
		      uint64_t address)
{
	scoped(class_layout_clear) struct class_layout layout = { 0 };

	if (!ops->read_class(state, question(remote), &(struct class_key){ .address = address },
			     &layout))
		return;
	require_printable(layout.name);
	vec_each(field, &layout.fields)
		require_printable(field->name);
}

static void ask_code(const struct runtime_ops *ops, void *state, struct remote *remote,
		     uint64_t address)
{
	scoped(code_frames_clear) struct code_frames code = { 0 };

	if (ops->read_code && ops->read_code(state, question(remote), address, &code))
		require(code.frames.count == 1 && *code.frames.items[0].function &&
			address - code.start <= UINT32_MAX);
}

static void ask(const struct runtime_ops *ops, struct remote *remote, const struct exports *exports)
{
	struct runtime_facts facts = { 0 };
	void *state;

	if (ops->open(question(remote), exports, &facts, &state))
		return;
	for (uint64_t i = 0; i < QUESTIONS; i++) {
		uint64_t address = remote_word(question(remote), IMAGE_START + i * sizeof(address));

		ask_class(ops, state, remote, address);
		ask_code(ops, state, remote, address);
	}
	ops->close(state);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct remote remote = { .context = &(struct image){ data, size } };
	uint64_t at = IMAGE_START + QUESTIONS * sizeof(uint64_t);
	struct exports exports = { 0 };
	char name[128];

	while (remote_text(question(&remote), at + sizeof(uint32_t), name, sizeof(name)) && *name) {
		vec_push(&exports.symbols,
			 { str_copy(name), remote_number(&remote, at, sizeof(uint32_t)), 0 });
		at += sizeof(uint32_t) + strlen(name) + 1;
	}
	ask(&v8_ops, &remote, &exports);
	ask(&cpython_ops, &remote, &exports);
	ask(&rtti_ops, &remote, &exports);
	vec_each(symbol, &exports.symbols)
		free(symbol->name);
	vec_free(&exports.symbols);
	return 0;
}
