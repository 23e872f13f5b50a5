/*
 * The function of optimized code. V8 has no table that a debugger could read, but instructions lie
 * in an object, whose header is the nearest before them. Baseline code does not know its function.
 */
#include "runtime/v8.h"
#include "util/scope.h"

enum {
	CODE_ALIGNMENT = 16, /* of the header */
	SEARCH_STEP = 4096,  /* no page is smaller */
	MAX_CODE_BYTES = 1 << 20,
	MAX_PATH_BYTES = 512,
};

static uint64_t slot_of(const struct v8 *v8, struct remote *remote, uint64_t array, uint32_t index)
{
	int32_t length = v8_smi(v8_field(remote, array, v8->array_length));

	return index < (uint64_t)length && length > 0
		       ? v8_field(remote, array, v8->array_data + (uint64_t)index * V8_WORD)
		       : 0;
}

/* An object of this type, also through a weak pointer, or a wrapper that has it as its field. */
static uint64_t unwrap(const struct v8 *v8, struct remote *remote, uint64_t word, int wrapper,
		       int type)
{
	uint64_t object = word & ~(uint64_t)V8_WEAK;
	int found = v8_type_of(v8, remote, object);

	if (found == wrapper)
		return v8_field_of_type(v8, remote, object, V8_WORD, type);
	return found == type ? object : 0;
}

/* Few builds have a symbol for it. It is the first field, or follows the relocations. */
static uint64_t deoptimization_data(const struct v8 *v8, struct remote *remote, uint64_t code)
{
	for (uint64_t at = V8_WORD; at <= 2 * V8_WORD; at += V8_WORD) {
		uint64_t field = v8_field(remote, code, at);
		int type = v8_type_of(v8, remote, field);

		if (type == v8->array_type || type == v8->trusted_array_type ||
		    type == v8->protected_array_type)
			return field;
	}
	return 0;
}

static uint64_t shared_in(const struct v8 *v8, struct remote *remote, uint64_t array,
			  uint32_t index)
{
	return unwrap(v8, remote, slot_of(v8, remote, array, index), v8->shared_wrapper_type,
		      v8->shared_type);
}

size_t v8_functions_of_code(const struct v8 *v8, struct remote *remote, uint64_t word,
			    uint64_t *shared, size_t room)
{
	uint64_t code = unwrap(v8, remote, word, v8->code_wrapper_type, v8->code_type);
	uint64_t data = code ? deoptimization_data(v8, remote, code) : 0;
	int32_t index =
		v8->deopt_wrapped_shared == V8_ABSENT ? v8->deopt_shared : v8->deopt_wrapped_shared;

	shared[0] = data ? shared_in(v8, remote, data, index) : 0;
	if (!shared[0] || room == 1)
		return shared[0] != 0;
	/* The inlined functions lead the literals. */
	uint32_t inlined = v8_smi(slot_of(v8, remote, data, v8->deopt_inlined_count));
	uint64_t literals = slot_of(v8, remote, data, v8->deopt_literals);
	size_t count = 1;

	for (; count < room && count <= inlined; count++)
		if (!(shared[count] = shared_in(v8, remote, literals, count - 1)))
			break;
	return count;
}

/* The nearest object of this type that starts at or before the address. */
static uint64_t find_header(const struct v8 *v8, struct remote *remote, uint64_t address, int type)
{
	uint64_t words[SEARCH_STEP / V8_WORD], at = address - address % CODE_ALIGNMENT;

	for (uint32_t passed = 0; passed < MAX_CODE_BYTES; passed += CODE_ALIGNMENT) {
		uint64_t here = at - passed, within = here % SEARCH_STEP;
		struct v8_map map;

		if ((!passed || within == SEARCH_STEP - CODE_ALIGNMENT) &&
		    !remote_read(remote, here - within, words, within + V8_WORD))
			return 0;
		if (v8_read_map(v8, remote, words[within / V8_WORD], &map) && map.type == type)
			return here + V8_TAG;
	}
	return 0;
}

/* Instructions lie in their Code, or in newer builds in an InstructionStream that it points to. */
static uint64_t find_code(const struct v8 *v8, struct remote *remote, uint64_t address,
			  uint64_t *start)
{
	bool has_streams = v8->stream_type != V8_ABSENT;
	uint64_t header =
		find_header(v8, remote, address, has_streams ? v8->stream_type : v8->code_type);
	uint64_t code =
		has_streams ? v8_field_of_type(v8, remote, header, V8_WORD, v8->code_type) : header;

	if (!code || (has_streams && v8_field(remote, code, v8->code_stream) != header))
		return 0;
	*start = has_streams ? v8_field(remote, code, v8->code_start)
			     : code - V8_TAG + v8->code_start;
	return address - *start < remote_number(remote, code - V8_TAG + v8->code_bytes, 4) ? code
											   : 0;
}

/* A script can have any name. That of a data: URL is its text, and a query may hold anything. */
static bool read_path(const struct v8 *v8, struct remote *remote, uint64_t script, char *path)
{
	if (!script || !v8_read_string(v8, remote, v8_field(remote, script, v8->script_name), path,
				       MAX_PATH_BYTES))
		return false;
	if (starts_with(path, "file:///")) {
		path[strcspn(path, "?#")] = 0;
		memmove(path, path + strlen("file://"), strlen(path) - strlen("file://") + 1);
	}
	return path[0] == '/' || starts_with(path, "node:");
}

/* Without its place, all anonymous functions would be one. */
static char *name_anonymous(struct v8 *v8, struct remote *remote, uint64_t script, const char *path,
			    int32_t position)
{
	uint32_t line = path && position >= 0 ? v8_line_of(v8, remote, script, position) : 0;

	if (!path)
		return str_copy("(anonymous)");
	return line ? str_format("(anonymous %s:%u)", basename(path), line)
		    : str_format("(anonymous %s)", basename(path));
}

bool v8_read_code(void *state, struct remote *remote, uint64_t address, struct code_frames *frames)
{
	struct v8 *v8 = state;
	uint64_t shared, code = find_code(v8, remote, address, &frames->start);
	char text[MAX_PATH_BYTES];

	if (!v8_functions_of_code(v8, remote, code, &shared, 1))
		return false;
	struct v8_function function = v8_read_function(v8, remote, shared);
	uint64_t script = v8_script_of(v8, remote, shared);
	const char *path = read_path(v8, remote, script, text) ? text : NULL;
	scoped_free char *name =
		function.name[0] ? str_copy(function.name)
				 : name_anonymous(v8, remote, script, path, function.position);

	code_frames_add(frames, name, path, 0);
	return true;
}
