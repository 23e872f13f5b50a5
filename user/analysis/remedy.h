/* The ways to carry out advice, as a table, and the facts by which its rows are chosen. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum remedy_goal {
	GOAL_PROMOTE,
	GOAL_END_HARM,
	GOAL_FREE_COLD,
};

/* Of an obstacle each row that fits is given, and of any other kind only the first. */
enum remedy_kind {
	REMEDY_OBSTACLE, /* to transparent huge pages, so a pool has none */
	REMEDY_SETTING,	 /* of the program, its allocator or its mount */
	REMEDY_LIVE,	 /* needs no restart, and does not outlast one */
	REMEDY_CODE,
	REMEDY_MACHINE,
};

enum remedy_fact {
	FACT_PRIVATE, /* the memory is anonymous and the process's own */
	FACT_BRK,     /* and it is [heap] */
	FACT_SEGMENT, /* it is shared, on the kernel's own tmpfs: anonymous, SysV or memfd */
	FACT_UNNAMED, /* and it is anonymous */
	FACT_DEV_SHM,
	FACT_FILE,
	FACT_HUGETLB,
	FACT_CODE,
	FACT_MISALIGNED,
	FACT_ELIGIBLE,
	FACT_ASKED,	  /* MADV_HUGEPAGE */
	FACT_REFUSED,	  /* MADV_NOHUGEPAGE, on any of it */
	FACT_COLLAPSIBLE, /* and its process still ran */
	FACT_BEFORE_FORK, /* it must be huge before children share it */
	FACT_RUNS,
	FACT_THREADS, /* or they were not counted */
	FACT_FORKS,
	FACT_THP_DISABLED,
	FACT_COMPACTS, /* for longer than it zeroes */
	FACT_MODE_ALWAYS,
	FACT_MODE_NEVER,
	FACT_NO_THP,	 /* the kernel has none, as with POWER's hash MMU and 4K pages */
	FACT_SHMEM_HUGE, /* shmem_enabled needs no madvise() */
	FACT_SPLITS,	 /* the machine's, if they are many and this memory may be theirs */
	FACT_FALLBACKS,	 /* likewise */
	/* At most one of these: what maps its heap. */
	FACT_GLIBC,
	FACT_JEMALLOC,
	FACT_JE_PREFIX, /* jemalloc, linked statically */
	FACT_RJEM_PREFIX,
	FACT_TCMALLOC,
	FACT_MIMALLOC,
	FACT_MIMALLOC_3, /* 3.0 and 3.1 ignore its switch, and 3.4 needs none */
	FACT_JVM,
	FACT_GO,
	/* And of these. */
	FACT_POSTGRES,
	FACT_MARIADB,
	FACT_MEMCACHED,
	FACT_REDIS,
	FACT_CPYTHON,
	FACT_NODE,
};

typedef uint64_t fact_set;

#define FACT(name) (1ULL << FACT_##name)

/* What a hugetlb pool must hold. */
enum remedy_pool {
	POOL_NONE,
	POOL_MAPPINGS, /* the whole of each advised mapping */
	POOL_BUFFERS,  /* those, and the caches that a database maps before them */
	POOL_HEAP,     /* all that the process has resident */
};

/*
 * In `text`, what is to be typed stands between backquotes, in its order. A shell's command
 * follows a colon and ends its sentence, and so gets a line of its own. These are filled in:
 *
 *	{pool}     the command that grows the pool, and what that reserves
 *	{pages}    in `brief`, the same in short
 *	{command}  `pgbpf promote` or `pgbpf demote`, whole
 *	{size}, {hex}  the size of a huge page
 *	{these}    the memory to mark
 *	{splits}, {fallbacks}  the machine's counts
 */
struct remedy {
	const char *name;
	enum remedy_goal goal;
	enum remedy_kind kind;
	fact_set when, unless; /* all of the one, and none of the other */
	const char *brief, *text;
	enum remedy_pool pool;
	bool is_enough;	  /* it is known to reach this memory, so no lasting one follows */
	bool fills_all;	  /* it reaches sparse memory too */
	bool is_untested; /* else a test of this name applies it: tests/system/remedies.py */
};

/* In the order in which they are given. */
extern const struct remedy remedies[];
extern const size_t remedy_count;
