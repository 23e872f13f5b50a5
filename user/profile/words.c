#include "profile/words.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "profile/profile.h"
#include "util/log.h"
#include "util/suggest.h"

/* clang-format off */
const struct words op_words = WORDS(
	[OP_LOAD] = "load",
	[OP_STORE] = "store",
	[OP_RMW] = "rmw",
	[OP_STACK] = "stack",
	[OP_NONE] = "none",
	[OP_PREFETCH] = "prefetch",
);

const struct words address_words = WORDS(
	[ADDRESS_EXACT] = "exact",
	[ADDRESS_ESTIMATED] = "estimated",
	[ADDRESS_LIKELY] = "likely",
);

const struct words locality_words = WORDS(
	[LOCALITY_CACHED] = "cached",
	[LOCALITY_STREAM] = "stream",
	[LOCALITY_SCATTERED] = "scattered",
	[LOCALITY_CONTENDED] = "contended",
);

const struct words type_from_words = WORDS(
	[TYPE_FROM_DWARF] = "dwarf",
	[TYPE_FROM_BTF] = "btf",
	[TYPE_FROM_OBJECT] = "object",
);

const struct words page_from_words = WORDS(
	[PAGE_FROM_KERNEL] = "kernel",
	[PAGE_FROM_WALK] = "walk",
	[PAGE_FROM_LOOKUP] = "lookup",
);

const struct words backing_words = WORDS(
	[BACKING_BASE] = "base",
	[BACKING_MTHP] = "mthp",
	[BACKING_THP] = "thp",
	[BACKING_HUGETLB] = "hugetlb",
);

const struct words kernel_work_words = WORDS(
	[KERNEL_WORK_FAULT] = "fault",
	[KERNEL_WORK_ZEROING] = "zeroing",
	[KERNEL_WORK_COPY] = "copy",
	[KERNEL_WORK_PAGE_TABLES] = "page-tables",
	[KERNEL_WORK_COMPACTION] = "compaction",
	[KERNEL_WORK_COLLAPSE] = "collapse",
	[KERNEL_WORK_RECLAIM] = "reclaim",
);

const struct words page_miss_words = WORDS(
	[PAGE_MISS_NO_ACCESS] = "no-access",
	[PAGE_MISS_BRANCH_TARGET] = "branch-target",
	[PAGE_MISS_ADDRESS_OVERWRITTEN] = "address-overwritten",
	[PAGE_MISS_NOT_PRESENT] = "not-present",
	[PAGE_MISS_NO_CODE] = "no-code",
	[PAGE_MISS_NO_RECIPE] = "no-recipe",
	[PAGE_MISS_AMBIGUOUS_CODE] = "ambiguous-code",
	[PAGE_MISS_UNSUPPORTED_ADDRESS] = "unsupported-address",
	[PAGE_MISS_PROCESS_GONE] = "process-gone",
	[PAGE_MISS_NO_WALK] = "no-walk",
	[PAGE_MISS_HASHED] = "hashed",
	[PAGE_MISS_NO_ADDRESS] = "no-address",
	[PAGE_MISS_NOT_RECORDED] = "not-recorded",
	[PAGE_MISS_GUEST] = "guest",
);

const struct words type_miss_words = WORDS(
	[TYPE_MISS_NO_ACCESS] = "no-access",
	[TYPE_MISS_BRANCH_TARGET] = "branch-target",
	[TYPE_MISS_STACK_OPERATION] = "stack-operation",
	[TYPE_MISS_NO_CODE] = "no-code",
	[TYPE_MISS_NO_DEBUG_INFO] = "no-debug-info",
	[TYPE_MISS_BAD_DEBUG_INFO] = "bad-debug-info",
	[TYPE_MISS_JIT] = "jit",
	[TYPE_MISS_UNREAD] = "unread",
	[TYPE_MISS_FOLDED] = "folded",
	[TYPE_MISS_NO_VARIABLE] = "no-variable",
	[TYPE_MISS_VOID_POINTER] = "void-pointer",
	[TYPE_MISS_PATHS_DISAGREE] = "paths-disagree",
	[TYPE_MISS_OUTSIDE_TYPE] = "outside-type",
	[TYPE_MISS_UNKNOWN_OFFSET] = "unknown-offset",
	[TYPE_MISS_INCOMPLETE_TYPE] = "incomplete-type",
	[TYPE_MISS_STACK_TEMPORARY] = "stack-temporary",
	[TYPE_MISS_UNNAMED_DATA] = "unnamed-data",
	[TYPE_MISS_TOO_LARGE] = "too-large",
);

const struct words level_words = WORDS(
	[LEVEL_L1] = "L1",
	[LEVEL_LFB] = "LFB",
	[LEVEL_L2] = "L2",
	[LEVEL_L3] = "L3",
	[LEVEL_L4] = "L4",
	[LEVEL_CACHE] = "cache",
	[LEVEL_RAM] = "RAM",
	[LEVEL_PMEM] = "PMEM",
	[LEVEL_CXL] = "CXL",
	[LEVEL_IO] = "IO",
	[LEVEL_UNCACHED] = "uncached",
);

const struct words snoop_words = WORDS(
	[SNOOP_NONE] = "none",
	[SNOOP_HIT] = "hit",
	[SNOOP_MISS] = "miss",
	[SNOOP_HITM] = "hitm",
	[SNOOP_PEER] = "peer",
	[SNOOP_FWD] = "fwd",
);

const struct words answer_words = WORDS([ANSWER_NO] = "no", [ANSWER_YES] = "yes");
const struct words tlb_words = WORDS([ANSWER_NO] = "miss", [ANSWER_YES] = "hit");

const struct words source_words = WORDS(
	[SOURCE_AUTO] = "auto",
	[SOURCE_TIMER] = "timer",
	[SOURCE_FAULTS] = "faults",
	[SOURCE_PEBS] = "pebs",
	[SOURCE_IBS] = "ibs",
	[SOURCE_SPE] = "spe",
	[SOURCE_MARKED] = "marked",
);

const struct words unit_words = WORDS(
	[UNIT_CPU_TIME] = "cpu-time",
	[UNIT_ACCESSES] = "accesses",
	[UNIT_FAULTS] = "faults",
	[UNIT_EVENTS] = "events",
);

const struct words loss_words = WORDS(
	[LOSS_MAP_FULL] = "map-full",
	[LOSS_MAP_BUSY] = "map-busy",
	[LOSS_RING_FULL] = "ring-full",
);

#define ARCH_WORD(id, word, ops) [id] = (word),
const struct words arch_words = WORDS(ARCHITECTURES(ARCH_WORD));

const struct words pattern_words = WORDS(
	[PATTERN_FIXED] = "fixed",
	[PATTERN_STRIDE] = "stride",
	[PATTERN_CHASE] = "chase",
	[PATTERN_INDEXED] = "indexed",
	[PATTERN_RUNS] = "runs",
);
/* clang-format on */

const char *word_of(const struct words *words, unsigned int value)
{
	if (value < words->count && words->names[value])
		return words->names[value];
	return value ? "other" : NULL;
}

static int fold(char letter)
{
	return letter == '_' || letter == ' ' ? '-' : tolower((unsigned char)letter);
}

static bool same_word(const char *a, const char *b)
{
	for (; *a && fold(*a) == fold(*b); a++)
		b++;
	return !*a && !*b;
}

int word_parse(const struct words *words, const char *what, const char *text)
{
	struct suggestion suggestion = { .typed = text };
	char choices[1024] = "";

	for (size_t value = 0; value < words->count; value++) {
		size_t used = strlen(choices);

		if (!words->names[value])
			continue;
		if (same_word(words->names[value], text))
			return (int)value;
		suggestion_offer(&suggestion, words->names[value]);
		snprintf(choices + used, sizeof(choices) - used, "%s%s", used ? ", " : "",
			 words->names[value]);
	}
	return fail(-EINVAL, "unknown %s '%s'.%s Choose from: %s.", what, text,
		    suggestion_hint(&suggestion), choices);
}
