/* Runs a script for one sample, in BPF or in the loader, and says which way the sample came. */
#pragma once

#include "records.h"

/* The registers and flags can prove that a way was not taken. Memory may have changed since. */
enum way_standing {
	WAY_FITS,
	WAY_DOUBTED,
	WAY_REFUTED,
};

/* How an address was made of a base. */
struct field_access {
	__u64 base;
	__s32 displacement;
	__u32 has_base;
};

struct way {
	__u64 address, link;
	struct field_access field;
	__s32 distance; /* from the IP to the access; 0 to leave the sample where it is */
	__u8 flags;	/* enum way_flag */
	__u8 standing, is_open, unused;
};

/* Those of one standing. */
struct way_count {
	struct way access; /* the last */
	__u32 accesses, others;
};

/* Zero it before the first action. */
struct retrace {
	__u64 value, high;
	struct field_access field;
	struct way way;
	struct way_count counts[WAY_REFUTED];
	__u32 kept_count;
	__u8 compared;
	__u8 is_from_memory, is_unread; /* of the value */
	__u8 is_blind;			/* no memory is read */
};

static inline __u64 action_narrow(struct action action, __u64 value)
{
	__u32 unused_bits = (64 - action_bytes(action) * 8) & 63;

	value <<= unused_bits;
	return action.code >> ACTION_OP_BITS & WIDTH_SIGNED ? (__u64)((__s64)value >> unused_bits)
							    : value >> unused_bits;
}

static inline __u64 action_number(const struct retrace *retrace, struct action action)
{
	return (retrace->high << 16) + action.number;
}

static inline __u64 action_operand(const struct retrace *retrace, struct action action,
				   const __u64 *registers)
{
	__u64 source = action.source;

	return (source < RECIPE_REGISTERS ? registers[source] : 0) + action_number(retrace, action);
}

static inline int op_reads(__u32 op)
{
	return op == ACTION_LOAD || op == ACTION_HOLDS || op == ACTION_PROVES;
}

/* Whether it needs action_bytes() of memory, and from where. */
static inline int action_reads(const struct retrace *retrace, struct action action,
			       const __u64 *registers, __u64 *address)
{
	*address = retrace->value;
	if (action_op(action) == ACTION_LOAD)
		*address += action_operand(retrace, action, registers);
	return op_reads(action_op(action));
}

/* Free of branches, for the verifier's sake. */
static inline __u8 flags_of_difference(__u64 a, __u64 b, __u32 bytes)
{
	__u32 unused_bits = (64 - bytes * 8) & 63;
	__u64 low = (a - b) & 0xff;

	a <<= unused_bits;
	b <<= unused_bits;
	__u64 difference = a - b;

	return (~(difference | -difference) >> 63) * FLAG_ZERO | (difference >> 63) * FLAG_SIGN |
	       (((~a & b) | (~(a ^ b) & difference)) >> 63) * FLAG_BORROW |
	       (((a ^ b) & (a ^ difference)) >> 63) * FLAG_OVERFLOW |
	       (0x9669 >> ((low ^ low >> 4) & 15) & 1) * FLAG_PARITY;
}

static inline __u64 action_compute(__u32 op, __u64 value, __u64 operand)
{
	switch (op) {
	case ACTION_SET:
		return operand;
	case ACTION_SUB:
		return value - operand;
	case ACTION_MUL:
		return value * operand;
	case ACTION_AND:
		return value & operand;
	case ACTION_OR:
		return value | operand;
	case ACTION_XOR:
		return value ^ operand;
	case ACTION_SHIFT_LEFT:
		return value << (operand & 63);
	case ACTION_SHIFT_RIGHT:
		return value >> (operand & 63);
	case ACTION_SHIFT_SIGNED:
		return (__s64)value >> (operand & 63);
	default:
		return value + operand;
	}
}

static inline void retrace_close_way(struct retrace *retrace)
{
	struct way *way = &retrace->way;

	if (!way->is_open || way->standing >= WAY_REFUTED)
		return;
	way->is_open = 0;
	struct way_count *count =
		way->standing ? &retrace->counts[WAY_DOUBTED] : &retrace->counts[WAY_FITS];

	if ((way->flags & WAY_OP_MASK) == OP_NONE) {
		count->others++;
	} else {
		count->accesses++;
		count->access = *way;
	}
}

static inline void retrace_open_way(struct retrace *retrace, __u8 flags, __s32 distance)
{
	retrace_close_way(retrace);
	retrace->way = (struct way){ .address = retrace->value,
				     .field = retrace->field,
				     .distance = distance,
				     .flags = flags | (retrace->is_unread ? WAY_LOST : 0),
				     .is_open = 1 };
	retrace->field.has_base = retrace->is_from_memory = retrace->is_unread = 0;
}

/* Had the way been taken, what it read could be read now. */
static inline void retrace_judge(struct retrace *retrace, int holds)
{
	__u8 standing = retrace->is_from_memory ? WAY_DOUBTED : WAY_REFUTED;

	if (!(retrace->is_unread ? retrace->is_blind : holds) && standing > retrace->way.standing)
		retrace->way.standing = standing;
	retrace->is_from_memory = retrace->is_unread = 0;
}

static inline void retrace_test(struct retrace *retrace, struct action action, __u64 value,
				__u64 operand, struct condition_flags flags)
{
	__u32 number = (__u16)action.number, holds;

	if (action_op(action) == ACTION_FLAGS_MEET)
		holds = !flags.known || (number >> (flags.values & FLAGS_TESTED) & 1);
	else if (action_op(action) == ACTION_COMPARED_MEETS)
		holds = number >> (retrace->compared & FLAGS_TESTED) & 1;
	else if (action_op(action) == ACTION_COMPARED_AGREES)
		holds = !((retrace->compared ^ flags.values) & flags.known & number);
	else
		holds = !action_narrow(action, value ^ operand);
	if (action_op(action) == ACTION_PROVES && (!holds || retrace->is_unread))
		retrace->way.flags |= WAY_LOST;
	retrace_judge(retrace, holds);
}

/* `kept` has room for KEPT_VALUES. `loaded` is what action_reads() asked for, if that `was_read`.
 */
static inline void retrace_act(struct retrace *retrace, __u64 *kept, struct action action,
			       const struct ring_record *record, __u64 loaded, int was_read)
{
	__u64 value = retrace->value, operand = action_operand(retrace, action, record->registers);
	__u64 number = action_number(retrace, action);
	__u32 op = action_op(action);

	retrace->high = op == ACTION_HIGH ? number : 0;
	if (op <= ACTION_HIGH)
		return;
	if (op == ACTION_WAY)
		return retrace_open_way(retrace, action.source, number);
	if (action.source == ACTION_KEPT) {
		operand = value;
		value = kept[--retrace->kept_count % KEPT_VALUES];
	}
	if (op == ACTION_SET)
		kept[retrace->kept_count++ % KEPT_VALUES] = value;
	if (op == ACTION_FIELD)
		retrace->field = (struct field_access){ value, number, 1 };
	if (op_reads(op)) {
		retrace->is_from_memory = 1;
		retrace->is_unread |= !was_read;
		value = loaded;
	}
	if (op == ACTION_LINK)
		retrace->way.link = operand;
	else if (op == ACTION_COMPARE)
		retrace->compared = flags_of_difference(value, operand, action_bytes(action));
	else if (op >= ACTION_HOLDS)
		retrace_test(retrace, action, value, operand, record->flags);
	else
		retrace->value = action_narrow(
			action, op == ACTION_LOAD ? value : action_compute(op, value, operand));
}

/* After a blind run: whether memory could change what it found. */
static inline int retrace_needs_memory(struct retrace *retrace)
{
	const struct way_count *fit = &retrace->counts[WAY_FITS];

	retrace_close_way(retrace);
	return fit->accesses && (fit->accesses + fit->others > 1 || (fit->access.flags & WAY_LOST));
}

/* The sample is charged to the instruction at `ip`, whose code has not been read. */
static inline void sample_move_to(struct sample *sample, __u64 ip)
{
	sample->key.ip = ip;
	sample->key.flags |= SAMPLE_EXACT_IP;
	sample->code_check = 0;
}

static inline void sample_take_way(struct sample *sample, const struct way *way, int is_certain)
{
	sample->key.op = way->flags & WAY_OP_MASK;
	if (way->distance && sample->key.op == OP_STACK)
		sample->key.flags |= SAMPLE_STACK_OPERATION;
	else if (way->distance)
		sample_move_to(sample, sample->key.ip + way->distance);
	if (way->flags & WAY_LOST) {
		sample->key.page_miss = way->flags & WAY_UNSUPPORTED
						? PAGE_MISS_UNSUPPORTED_ADDRESS
						: PAGE_MISS_ADDRESS_OVERWRITTEN;
		return;
	}
	sample->key.page_miss = PAGE_MISS_NONE;
	sample->address = untagged(way->address);
	sample->link = way->link;
	sample->key.address_quality = way->flags & WAY_ESTIMATED ? ADDRESS_ESTIMATED
				      : is_certain		 ? ADDRESS_EXACT
								 : ADDRESS_LIKELY;
	sample->key.flags |= way->flags & WAY_UPDATES ? SAMPLE_UPDATES : 0;
}

/*
 * After the last action, gives the sample its operation, and its address or the reason for none.
 * Returns the way if that had an access.
 */
static inline const struct way *retrace_finish(struct retrace *retrace, struct sample *sample)
{
	const struct way_count *fit = &retrace->counts[WAY_FITS];
	const struct way_count *doubted = &retrace->counts[WAY_DOUBTED];

	retrace_close_way(retrace);
	const struct way_count *best = fit->accesses + fit->others ? fit : doubted;

	sample->key.op = OP_NONE;
	sample->key.page_miss = PAGE_MISS_BRANCH_TARGET;
	if (!best->accesses && best->others) {
		sample->key.page_miss = PAGE_MISS_NO_ACCESS;
		sample->key.flags |= SAMPLE_NO_ACCESS;
	}
	if (best->accesses != 1 || !(best->access.flags & WAY_OP_MASK) ||
	    (best->others && (best->access.flags & WAY_RARE)))
		return 0;
	/* The IP says whose memory may be read for the sample, so it must not enter the kernel. */
	if ((__s64)(sample->key.ip ^ (sample->key.ip + best->access.distance)) < 0)
		return 0;
	sample_take_way(sample, &best->access,
			fit->accesses + fit->others + doubted->accesses + doubted->others == 1);
	return &best->access;
}

/* What object_access_of() takes for a way's access. */
static inline struct recipe_sum way_sum(const struct way *way)
{
	return (struct recipe_sum){ .displacement = way->field.displacement,
				    .base = RECIPE_REGISTER_NONE,
				    .index = RECIPE_REGISTER_NONE };
}

enum script_outcome {
	SCRIPT_RAN,
	SCRIPT_NONE,	/* the recipe stands */
	SCRIPT_MISSING, /* from the table */
};

/* SCRIPT_RAN if this part, as the table has it, can run. */
static inline enum script_outcome script_outcome_at(const struct recipe *part, __u32 index)
{
	if (!part)
		return SCRIPT_MISSING;
	return recipe_is_script(part) && (index || part->actions[0].code) ? SCRIPT_RAN
									  : SCRIPT_NONE;
}

static inline int ends_script(const struct recipe *part)
{
	return !part->actions[ACTIONS_IN_PART - 1].code;
}
