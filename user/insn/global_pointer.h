/* The register through which some architectures reach their globals: POWER's TOC pointer. */
#pragma once

#include "insn/function.h"

/* What the instructions before the local entry of the function at `entry` set it to; else 0. */
uint64_t global_pointer_at(const struct code_reader *reader, uint64_t entry);
