#include "runtime/runtime.h"

uint64_t exports_find(const struct exports *exports, const char *name)
{
	vec_each(symbol, &exports->symbols)
		if (strcmp(symbol->name, name) == 0)
			return symbol->address;
	return 0;
}

void runtime_add_area(struct runtime_facts *facts, const char *name, uint64_t start, uint64_t end)
{
	for (size_t i = 0; start < end && i < RUNTIME_MAX_AREAS; i++) {
		struct runtime_area *area = &facts->areas[i];

		if (!area->end) {
			*area = (struct runtime_area){ .start = start, .end = end };
			snprintf(area->name, sizeof(area->name), "%s", name);
			return;
		}
	}
}

void class_layout_add(struct class_layout *layout, const char *name, const char *type_name,
		      uint32_t offset, uint32_t bytes)
{
	if (layout->fields.count < RUNTIME_MAX_FIELDS)
		vec_push(&layout->fields, { str_copy(name), str_copy(type_name), offset, bytes });
}

void class_layout_fill(struct class_layout *layout, const char *name, const char *type_name,
		       uint64_t offset, uint32_t bytes)
{
	if (offset >= layout->bytes || bytes > layout->bytes - offset)
		return;
	vec_each(field, &layout->fields)
		if (offset < field->offset + field->bytes && field->offset < offset + bytes)
			return;
	class_layout_add(layout, name, type_name, offset, bytes);
}

void class_layout_clear(struct class_layout *layout)
{
	vec_each(field, &layout->fields) {
		free(field->name);
		free(field->type_name);
	}
	vec_free(&layout->fields);
	free(layout->name);
	*layout = (struct class_layout){ 0 };
}

void code_frames_add(struct code_frames *code, const char *function, const char *file,
		     uint32_t line)
{
	/* The last frame names the symbol, so a chain that is too deep loses its middle. */
	if (code->frames.count == RUNTIME_MAX_FRAMES) {
		free(vec_last(&code->frames)->function);
		free(vec_last(&code->frames)->file);
		code->frames.count--;
	}
	vec_push(&code->frames, { str_copy(function), str_copy(file), line });
}

void code_frames_clear(struct code_frames *code)
{
	vec_each(frame, &code->frames) {
		free(frame->function);
		free(frame->file);
	}
	vec_free(&code->frames);
	code->start = 0;
}
