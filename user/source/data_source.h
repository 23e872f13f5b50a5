/* The one decoder of perf's data-source word, in its old and its new encoding. */
#pragma once

#include "profile/profile.h"

/* OP_UNKNOWN if the word names neither a load nor a store. */
enum access_op data_source_op(uint64_t word);
struct memory_source data_source_decode(uint64_t word);
