/* The one decoder of perf's data-source word, in its old and its new encoding. */
#pragma once

#include "profile/profile.h"

struct memory_source data_source_decode(uint64_t word);
/* POWER calls another core's L2 or L3 remote, 0 hops away. For snoops that is local, as in perf. */
enum answer snoop_is_remote(const struct memory_source *memory);
