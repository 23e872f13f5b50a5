#include "debuginfo/decode.h"

#include <errno.h>
#include <string.h>

#include "arch/arch.h"
#include "debuginfo/debug_info.h"
#include "insn/outline.h"

enum {
	MAX_PARTS = 8,
};

/* Types travel far. Recipes look back a few bytes. */
static const struct slice_size slice_for_types = { .core = 64, .margin = 16 };
static const struct slice_size slice_for_recipes = { .core = 1, .margin = 1 };

/* Which code is wanted. */
struct request {
	struct binary *binary;
	uint64_t address;
	struct slice_size size;
};

static int read_code(void *context, uint64_t address, void *bytes, size_t count)
{
	return binary_read(context, address, bytes, count) ? 0 : -EFAULT;
}

static const char *callee_name(struct binary *binary, const struct insn *call)
{
	struct slot slot;

	if (!call->target)
		return call->flags & INSN_PC_RELATIVE &&
				       binary_slot_at(binary, call->memory.displacement, &slot)
			       ? slot.name
			       : NULL;
	return binary_callee_name(binary, call->target);
}

/* The runtimes' own. A program's are not known here, and their calls then seem to fall through. */
static bool is_name_of_no_return(const char *name)
{
	static const char *const names[] = {
		"abort",
		"exit",
		"_exit",
		"_Exit",
		"quick_exit",
		"pthread_exit",
		"err",
		"errx",
		"longjmp",
		"_longjmp",
		"siglongjmp",
		"__longjmp_chk",
		"__assert_fail",
		"__stack_chk_fail",
		"__stack_chk_fail_local",
		"__chk_fail",
		"__fortify_fail",
		"_Unwind_Resume",
		"__cxa_throw",
		"__cxa_rethrow",
		"__cxa_bad_cast",
		"__cxa_throw_bad_array_new_length",
		"__clang_call_terminate",
		"_ZSt9terminatev",
		"runtime.gopanic",
		"runtime.throw",
		"runtime.panicdivide",
		"runtime.panicshift",
	};
	static const char *const prefixes[] = { "_ZN4core9panicking", "runtime.panicIndex",
						"runtime.panicSlice" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (name[0] == names[i][0] && name[1] == names[i][1] && strcmp(name, names[i]) == 0)
			return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (starts_with(name, prefixes[i]))
			return true;
	}
	return starts_with(name, "_ZSt") && strstr(name, "__throw_");
}

static bool never_returns(void *context, const struct insn *call)
{
	const char *name = callee_name(context, call);

	return name && is_name_of_no_return(name);
}

static void expect_targets(void *context, const struct insn *insns, size_t count)
{
	VEC(uint64_t) addresses = { 0 };

	for (const struct insn *insn = insns; insn < insns + count; insn++) {
		if (insn->target)
			vec_push(&addresses, insn->target);
		else if (insn->flags & INSN_PC_RELATIVE)
			vec_push(&addresses, insn->memory.displacement);
	}
	binary_expect_targets(context, addresses.items, addresses.count);
	vec_free(&addresses);
}

/* Compilers list the part with the entry first. */
static size_t dwarf_parts(struct binary *binary, uint64_t address, struct code_range *parts)
{
	struct debug_info *info = binary_debug_info(binary, address);
	struct debug_function found;
	Dwarf_Addr base, start, end;
	size_t count = 0;

	if (!info || !debug_info_function_at(info, address, &found))
		return 0;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(&found.function, at, &base, &start, &end)) > 0;) {
		if (count == MAX_PARTS)
			return 0;
		if (start < end)
			parts[count++] =
				(struct code_range){ start + found.bias, end + found.bias };
	}
	return count;
}

struct code_reader decode_reader(struct binary *binary)
{
	return (struct code_reader){ isa_of(binary_arch(binary)), read_code, never_returns, binary,
				     binary_is_kernel(binary) ? expect_targets : NULL };
}

static struct function *decode_parts(const struct request *request, const struct code_range *parts,
				     size_t count)
{
	struct binary *binary = request->binary;
	struct code_reader reader = decode_reader(binary);
	struct function *function = NULL;

	if (count)
		outline_decode(binary_outline(binary), &reader, parts, count, request->address,
			       request->size, &function);
	return function;
}

static struct function *decode(const struct request *request, bool reads_dwarf)
{
	struct binary *binary = request->binary;
	struct code_range named[MAX_PARTS], described[MAX_PARTS];
	size_t named_count = binary_function_ranges(binary, request->address, named, MAX_PARTS);
	size_t described_count = reads_dwarf ? dwarf_parts(binary, request->address, described) : 0;
	struct function *function = NULL;

	if (described_count > named_count)
		function = decode_parts(request, described, described_count);
	if (function)
		return function;
	function = decode_parts(request, named, named_count);
	if (!function || !binary_is_kernel(binary))
		return function;
	/* Its jumps may have brought another part to light. */
	size_t known_count = binary_function_ranges(binary, request->address, named, MAX_PARTS);

	if (known_count == named_count)
		return function;
	function_destroy(function);
	return decode_parts(request, named, known_count);
}

struct function *decode_function_at(struct binary *binary, uint64_t address, bool reads_dwarf)
{
	return decode(&(struct request){ binary, address, slice_for_types }, reads_dwarf);
}

bool decode_is_too_large(struct binary *binary, uint64_t address)
{
	struct code_range parts[MAX_PARTS];
	uint64_t bytes = 0;

	for (size_t i = binary_function_ranges(binary, address, parts, MAX_PARTS); i--;)
		bytes += parts[i].end - parts[i].start;
	return bytes > OUTLINE_MAX_BYTES;
}

struct function *decode_for_recipes(struct binary *binary, uint64_t address)
{
	return decode(&(struct request){ binary, address, slice_for_recipes }, false);
}
