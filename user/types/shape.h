/* What an instruction itself tells about the member that it accesses. */
#pragma once

#include "insn/function.h"
#include "types/members.h"

/* Its width and register kind and, for bit-fields, the bits that it or the next ones pick out. */
struct member_query shape_of(const struct function *function, const struct insn *insn);

static inline bool shape_is_vector(const struct insn *insn)
{
	return (insn->read | insn->written) >> REGISTER_VECTOR && insn->kind != INSN_CALL;
}
