/* The one decoder of perf's data-source word, in its old and its new encoding. */
#pragma once

#include "profile/profile.h"

struct memory_source data_source_decode(uint64_t word);
