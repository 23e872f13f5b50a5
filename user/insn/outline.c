#include "insn/outline.h"

#include <errno.h>
#include <sys/param.h>

#include "insn/global_pointer.h"
#include "insn/jump_table.h"
#include "util/bisect.h"
#include "util/scope.h"

enum {
	KEPT_INSNS = 32 << 10, /* before a jump, among which its table is sought */
	MAX_TABLE_WORK = 8 << 20,
};

/* An instruction that is jumped to from another piece. */
struct far_target {
	uint64_t address;

	uint64_t lowest_source, highest_source;
};

struct pass {
	struct outline *outline;
	struct function recent; /* only its last instructions, and no blocks */
	size_t table_work;
};

void outline_clear(struct outline *outline)
{
	vec_free(&outline->pieces);
	table_clear(&outline->far_targets);
	*outline = (struct outline){ 0 };
}

static void note_jump(struct pass *pass, struct code_range piece, uint64_t target)
{
	bool is_new;

	if (code_range_holds(piece, target) || !code_range_holds(pass->recent.whole, target))
		return;
	struct far_target *far = table_put(&pass->outline->far_targets, &target, &is_new);

	if (is_new)
		far->lowest_source = piece.start;
	far->highest_source = piece.start;
}

static void note_jumps_of(struct pass *pass, struct code_range piece, const struct insn *insn)
{
	address_list targets = { 0 };

	if (insn->kind != INSN_JUMP && insn->kind != INSN_BRANCH)
		return;
	if (insn->kind == INSN_BRANCH || insn->a.kind == OPERAND_NONE) {
		note_jump(pass, piece, insn->target);
	} else if (pass->table_work < MAX_TABLE_WORK) {
		jump_table_targets(&pass->recent, insn, &targets);
		pass->table_work += JUMP_TABLE_SEARCH_WORK + targets.count;
	}
	vec_each(target, &targets)
		note_jump(pass, piece, *target);
	vec_free(&targets);
}

static void forget_oldest(struct function *recent)
{
	if (recent->insns.count < 2UL * KEPT_INSNS)
		return;
	memmove(recent->insns.items, recent->insns.items + recent->insns.count - KEPT_INSNS,
		KEPT_INSNS * sizeof(struct insn));
	recent->insns.count = KEPT_INSNS;
}

/* Takes one piece off the front of `rest`. */
static int read_piece(struct pass *pass, struct code_range *rest)
{
	struct function *recent = &pass->recent;
	uint8_t bytes[OUTLINE_PIECE_BYTES + INSN_MAX_BYTES];
	size_t count = MIN(rest->end - rest->start, sizeof(bytes)), at = 0;
	int error = recent->reader.read(recent->reader.context, rest->start, bytes, count);

	if (error)
		return error;
	forget_oldest(recent);
	size_t first = recent->insns.count;

	while (at < MIN(count, OUTLINE_PIECE_BYTES)) {
		struct insn *insn = vec_extend(&recent->insns);

		insn_decode(recent->reader.isa, bytes + at, count - at, rest->start + at, insn);
		at += insn->length;
	}
	struct code_range piece = { rest->start, rest->start + at };

	for (size_t i = first; i < recent->insns.count; i++)
		note_jumps_of(pass, piece, &recent->insns.items[i]);
	vec_push(&pass->outline->pieces, piece);
	rest->start = piece.end;
	return 0;
}

static int outline_read(struct outline *outline, const struct code_reader *reader,
			struct code_range *sorted, size_t count)
{
	struct pass pass = { outline,
			     { .abi = &reader->isa->abi,
			       .global_pointer = global_pointer_at(reader, outline->entry),
			       .reader = *reader,
			       .whole = { sorted[0].start, sorted[count - 1].end } },
			     0 };
	int error = 0;

	outline->far_targets = TABLE(struct far_target, lowest_source);
	for (struct code_range *rest = sorted; rest < sorted + count; rest++) {
		while (!error && rest->start < rest->end)
			error = read_piece(&pass, rest);
	}
	vec_free(&pass.recent.insns);
	return error;
}

static bool is_entered(const void *outline, struct code_range slice, uint64_t address)
{
	const struct far_target *far =
		table_find(&((const struct outline *)outline)->far_targets, &address);

	return address == slice.start ||
	       (far && (far->lowest_source < slice.start || far->highest_source >= slice.end));
}

static int decode_slice(const struct outline *outline, const struct code_reader *reader,
			uint64_t address, struct slice_size size, struct function **function)
{
	const struct code_range *pieces = outline->pieces.items;
	size_t count = outline->pieces.count, home = bisect(at, count, pieces[at].end <= address);

	if (home == count)
		return -EINVAL;
	size_t first = home - home % size.core, end = MIN(first + size.core, count);
	size_t low = first - MIN(first, size.margin), high = MIN(end + size.margin, count);
	struct function_slice slice = {
		.entry = outline->entry,
		.whole = { pieces[0].start, pieces[count - 1].end },
		.core = { pieces[first].start, pieces[end - 1].end },
		.is_entered = is_entered,
		.context = outline,
	};

	return function_decode_slice(reader, pieces + low, high - low, &slice, function);
}

int outline_decode(struct outline *outline, const struct code_reader *reader,
		   const struct code_range *ranges, size_t range_count, uint64_t address,
		   struct slice_size size, struct function **function)
{
	int error = function_decode(reader, ranges, range_count, function);

	if (error != -E2BIG)
		return error;
	scoped_free struct code_range *sorted = code_ranges_sort(ranges, range_count);
	uint64_t bytes = code_ranges_bytes(sorted, range_count);

	if (bytes > OUTLINE_MAX_BYTES)
		return -E2BIG;
	if (outline->entry != ranges[0].start || outline->bytes != bytes) {
		outline_clear(outline);
		outline->entry = ranges[0].start;
		error = outline_read(outline, reader, sorted, range_count);
		if (error)
			return error;
		outline->bytes = bytes;
	}
	return decode_slice(outline, reader, address, size, function);
}
