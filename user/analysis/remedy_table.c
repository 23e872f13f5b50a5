/* Data alone. docs/remedies.md says to which program and version each row was applied. */
#include "analysis/remedy.h"

#define THP "/sys/kernel/mm/transparent_hugepage/"
#define SET(file, value) "`echo " value " | sudo tee " THP file "`"

#define HUGETLB_1 "GLIBC_TUNABLES=glibc.malloc.hugetlb=1"
/*
 * glibc 2.36 compares the THP mode with a text that it has not terminated. So it may ignore the
 * tunable, by what lazy binding has left on the stack.
 */
#define BIND_NOW " LD_BIND_NOW=1"
#define TUNABLE HUGETLB_1 BIND_NOW
/*
 * glibc marks only what it maps or grows by a huge page or more at once. So these make a thread's
 * arena whole from the start, and keep smaller blocks out of mappings of their own.
 */
#define TUNABLES                                                                                   \
	HUGETLB_1 ":glibc.malloc.top_pad=0x4000000:glibc.malloc.mmap_threshold=0x2000000" BIND_NOW
#define KEEPS_64M "(glibc 2.35 or later). Each arena may then keep 64M of freed memory"
/* The first was renamed in 2.1, and still counts. Without the second, a thread's first 32M is lost.
 */
#define LARGE_PAGES "MIMALLOC_LARGE_OS_PAGES=1"
#define MIMALLOC_THREADS LARGE_PAGES " MIMALLOC_EAGER_COMMIT_DELAY=0"
#define NO_DECAY "thp:always,dirty_decay_ms:-1,muzzy_decay_ms:-1"
#define PURGES(allocator)                                                                          \
	"The machine split {splits} huge pages meanwhile, and " allocator " splits one whenever "  \
	"it purges freed memory from it. To stop that, start it with "
#define KEEPS_ALL ". It then keeps all that it frees"
#define WITHOUT_THP                                                                                \
	"python3 -Ic 'import ctypes,os,sys; ctypes.CDLL(None).prctl(41,1,0,0,0); os.execvp("       \
	"sys.argv[1],sys.argv[1:])' env --default-signal=PIPE,XFSZ"

#define MANAGED (FACT(JVM) | FACT(GO) | FACT(NODE))
#define SHARED (FACT(SEGMENT) | FACT(DEV_SHM))
#define HEAP(facts) (FACT(PRIVATE) | (facts))

/* clang-format off */
const struct remedy remedies[] = {
	{ "mode-never", GOAL_PROMOTE, REMEDY_OBSTACLE, HEAP(FACT(MODE_NEVER)), FACT(GO),
	  .brief = "THP mode madvise",
	  "First let programs ask for huge pages: " SET("enabled", "madvise") },
	{ "prctl", GOAL_PROMOTE, REMEDY_OBSTACLE, FACT(THP_DISABLED), FACT(REDIS),
	  .brief = "no PR_SET_THP_DISABLE",
	  "First stop it, or its parent, from calling prctl(PR_SET_THP_DISABLE): the kernel gives it no transparent huge page" },
	{ "marked", GOAL_PROMOTE, REMEDY_OBSTACLE, FACT(REFUSED), 0,
	  .brief = "no MADV_NOHUGEPAGE",
	  "First remove the mark MADV_NOHUGEPAGE, which madvise() or a thread's stack has put on some of this memory, or move the data" },
	{ "misplaced", GOAL_PROMOTE, REMEDY_OBSTACLE, FACT(SEGMENT) | FACT(MISALIGNED) | FACT(SHMEM_HUGE), 0,
	  .brief = "an aligned address",
	  "First map it at an address that equals its offset modulo {size}: the kernel cannot give it huge pages where it lies",
	  .is_untested = true },

	{ "postgres", GOAL_PROMOTE, REMEDY_SETTING, FACT(POSTGRES) | FACT(UNNAMED), 0,
	  .brief = "{pages}huge_pages = on",
	  "{pool}. Then set `huge_pages = on` in postgresql.conf, and restart it",
	  POOL_MAPPINGS, .is_enough = true },
	{ "mariadb", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(MARIADB)), FACT(BRK) | FACT(CODE),
	  .brief = "{pages}large_pages = ON",
	  "{pool}. Then set `large_pages = ON` under [mysqld] in my.cnf, and restart it",
	  POOL_BUFFERS, .is_enough = true },
	{ "redis-always", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(REDIS) | FACT(THP_DISABLED) | FACT(MODE_ALWAYS)), 0,
	  .brief = "disable-thp no",
	  "Set `disable-thp no` in redis.conf, and restart it: in THP mode always it turns huge pages off for itself",
	  .is_enough = true, .fills_all = true },

	{ "jemalloc-purges", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(JEMALLOC) | FACT(SPLITS)), FACT(CODE),
	  .brief = "MALLOC_CONF=thp:always,dirty_decay_ms:-1,...",
	  PURGES("jemalloc") "`MALLOC_CONF=" NO_DECAY "`" KEEPS_ALL, .is_enough = true },
	{ "je-prefix-purges", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(JE_PREFIX) | FACT(SPLITS)), FACT(CODE),
	  .brief = "JE_MALLOC_CONF=thp:always,dirty_decay_ms:-1,...",
	  PURGES("jemalloc") "`JE_MALLOC_CONF=" NO_DECAY " MALLOC_CONF=" NO_DECAY "`" KEEPS_ALL, .is_enough = true },
	{ "rjem-prefix-purges", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(RJEM_PREFIX) | FACT(SPLITS)), FACT(CODE),
	  .brief = "_RJEM_MALLOC_CONF=thp:always,dirty_decay_ms:-1,...",
	  PURGES("jemalloc") "`_RJEM_MALLOC_CONF=" NO_DECAY "`" KEEPS_ALL, .is_enough = true },
	{ "mimalloc-purges", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(MIMALLOC) | FACT(SPLITS)), FACT(CODE),
	  .brief = "MIMALLOC_PURGE_DELAY=-1 ...",
	  PURGES("mimalloc") "`MIMALLOC_PURGE_DELAY=-1 MIMALLOC_ALLOW_DECOMMIT=0 " MIMALLOC_THREADS "`" KEEPS_ALL, .is_untested = true },
	{ "tcmalloc-purges", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(TCMALLOC) | FACT(SPLITS)), FACT(CODE),
	  .brief = "TCMALLOC_RELEASE_RATE=0",
	  PURGES("tcmalloc") "`TCMALLOC_RELEASE_RATE=0`" KEEPS_ALL, .is_untested = true },
	{ "fragmented", GOAL_PROMOTE, REMEDY_MACHINE, FACT(FALLBACKS), 0,
	  .brief = "vm.compact_memory=1, then restart it",
	  "It is eligible for huge pages, but {fallbacks} faults on the machine found none free. Compact its memory: `sudo sysctl vm.compact_memory=1`. Then restart it",
	  .is_untested = true },

	{ "memcached", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(MEMCACHED)), FACT(CODE) | FACT(ASKED),
	  .brief = "-L",
	  "Start it with `-L`, which takes all the memory of its -m as one block", .is_enough = true },
	{ "jvm", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(JVM)), FACT(ELIGIBLE),
	  .brief = "-XX:+UseTransparentHugePages",
	  "Start the JVM with `-XX:+UseTransparentHugePages`", .is_enough = true, .fills_all = true },
	{ "cpython", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(CPYTHON) | FACT(GLIBC)), FACT(CODE) | FACT(ASKED),
	  .brief = "PYTHONMALLOC=malloc GLIBC_TUNABLES=...",
	  "Start it with `PYTHONMALLOC=malloc " TUNABLES "` " KEEPS_64M ". malloc is slower than Python's own allocator, so compare the two",
	  .is_enough = true, .fills_all = true },
	{ "cpython-jemalloc", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(CPYTHON) | FACT(JEMALLOC)), FACT(CODE) | FACT(ASKED),
	  .brief = "PYTHONMALLOC=malloc MALLOC_CONF=thp:always",
	  "Start it with `PYTHONMALLOC=malloc MALLOC_CONF=thp:always`", .is_enough = true, .fills_all = true },
	{ "node", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(NODE) | FACT(GLIBC)), FACT(CODE) | FACT(ASKED),
	  .brief = "GLIBC_TUNABLES=..., for Buffers alone",
	  "If this is Buffers or typed arrays, start it with `" TUNABLES "` " KEEPS_64M ". V8 has no switch for its heap of objects",
	  .fills_all = true },
	{ "glibc-heap", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(GLIBC) | FACT(BRK)), FACT(ELIGIBLE),
	  .brief = TUNABLE,
	  "Start it with `" TUNABLE "` (glibc 2.35 or later)", .is_enough = true, .fills_all = true },
	{ "glibc-fork", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(GLIBC) | FACT(BEFORE_FORK)), FACT(MODE_ALWAYS),
	  .brief = TUNABLE,
	  "Start it with `" TUNABLE "` (glibc 2.35 or later)" },
	{ "glibc", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(GLIBC)), FACT(CODE) | FACT(ASKED),
	  .brief = HUGETLB_1 ":...",
	  "If malloc gave this memory, start it with `" TUNABLES "` " KEEPS_64M, .fills_all = true },
	{ "jemalloc", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(JEMALLOC)), FACT(CODE) | FACT(ELIGIBLE),
	  .brief = "MALLOC_CONF=thp:always",
	  "Start it with `MALLOC_CONF=thp:always`", .is_enough = true, .fills_all = true },
	{ "je-prefix", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(JE_PREFIX)), FACT(CODE) | FACT(ELIGIBLE),
	  .brief = "JE_MALLOC_CONF=thp:always MALLOC_CONF=thp:always",
	  "Start it with `JE_MALLOC_CONF=thp:always MALLOC_CONF=thp:always`. Its jemalloc reads one of the two, by how it was built",
	  .is_enough = true, .fills_all = true },
	{ "rjem-prefix", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(RJEM_PREFIX)), FACT(CODE) | FACT(ELIGIBLE),
	  .brief = "_RJEM_MALLOC_CONF=thp:always",
	  "Start it with `_RJEM_MALLOC_CONF=thp:always`", .is_enough = true, .fills_all = true },
	{ "mimalloc", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(MIMALLOC)), FACT(CODE) | FACT(ELIGIBLE) | FACT(THREADS),
	  .brief = LARGE_PAGES,
	  "Start it with `" LARGE_PAGES "` (mimalloc 3.0 and 3.1 ignore that)", .fills_all = true },
	{ "mimalloc-threads", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(MIMALLOC)), FACT(CODE) | FACT(ELIGIBLE),
	  .brief = MIMALLOC_THREADS,
	  "Start it with `" MIMALLOC_THREADS "` (mimalloc 3.0 and 3.1 ignore that)", .fills_all = true },
	/* After a fork, a write needs a spare page in the pool; with none the child gets SIGBUS. */
	{ "tcmalloc", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(TCMALLOC)), FACT(CODE) | FACT(ELIGIBLE) | FACT(FORKS),
	  .brief = "{pages}TCMALLOC_MEMFS_MALLOC_PATH",
	  "{pool}. Then mount the pool: `sudo mkdir -p /mnt/huge && sudo mount -t hugetlbfs -o mode=1777 none /mnt/huge`. Start it with `TCMALLOC_MEMFS_MALLOC_PATH=/mnt/huge/heap TCMALLOC_MEMFS_MAP_PRIVATE=1` (gperftools). That is only for a program that never forks",
	  POOL_HEAP },
	/* Go often reads new memory first, and on older kernels a write splits the huge zero page. */
	{ "go", GOAL_PROMOTE, REMEDY_SETTING, HEAP(FACT(GO)), FACT(MODE_ALWAYS),
	  .brief = "THP mode always, use_zero_page = 0",
	  "Go has no switch of its own. Set the THP mode: " SET("enabled", "always") ". Turn the huge zero page off: " SET("use_zero_page", "0") ". Then restart it. That is for every process on the machine, and each may grow",
	  .is_enough = true, .fills_all = true },
	{ "dev-shm", GOAL_PROMOTE, REMEDY_SETTING, FACT(DEV_SHM), FACT(ELIGIBLE),
	  .brief = "mount -o remount,huge=within_size /dev/shm",
	  "Let /dev/shm have huge pages: `sudo mount -o remount,huge=within_size /dev/shm`. Then have it make the file anew. If it picks the address itself, it needs one that equals its offset modulo {size}",
	  .is_enough = true },
	{ "shmem", GOAL_PROMOTE, REMEDY_SETTING, FACT(SEGMENT), FACT(SHMEM_HUGE),
	  .brief = "shmem_enabled = within_size",
	  "For all shared memory on the machine: " SET("shmem_enabled", "within_size") ". Then restart it. If it picks the address itself, it needs one that equals its offset modulo {size}" },

	{ "promote", GOAL_PROMOTE, REMEDY_LIVE, FACT(COLLAPSIBLE), 0,
	  .text = "With no restart, and until the next one (Linux 6.1 or later): `{command}`" },

	{ "purges", GOAL_PROMOTE, REMEDY_CODE, HEAP(FACT(SPLITS)), MANAGED,
	  .brief = "give back only whole huge pages",
	  "The machine split {splits} huge pages meanwhile, as malloc_trim() and madvise(MADV_DONTNEED) do. In its code: give back only whole huge pages",
	  .is_untested = true },
	{ "madvise", GOAL_PROMOTE, REMEDY_CODE, FACT(PRIVATE), MANAGED | FACT(MIMALLOC) | FACT(MIMALLOC_3) | FACT(ELIGIBLE),
	  .brief = "madvise(MADV_HUGEPAGE) in its code",
	  "In its code: `madvise(MADV_HUGEPAGE)` on {these}, aligned to {size}, before the first touch" },
	{ "hugetlb", GOAL_PROMOTE, REMEDY_CODE, FACT(UNNAMED), 0,
	  .brief = "{pages}MAP_HUGETLB",
	  "{pool}. Then have it map this memory with `MAP_HUGETLB`, for which it may have an option", POOL_MAPPINGS },
	{ "no-thp", GOAL_PROMOTE, REMEDY_CODE, FACT(NO_THP), FACT(FILE),
	  .brief = "{pages}MAP_HUGETLB",
	  "This kernel has no transparent huge pages. {pool}. Then have it map this memory with `MAP_HUGETLB`, as glibc's malloc does with `GLIBC_TUNABLES=glibc.malloc.hugetlb=2`",
	  POOL_MAPPINGS, .is_untested = true },
	{ "text", GOAL_PROMOTE, REMEDY_CODE, FACT(FILE) | FACT(CODE), 0,
	  .brief = "its text on anonymous huge pages",
	  "In its code: copy the text to anonymous huge pages at start. Or link it with `-Wl,-z,max-page-size={hex}` and madvise(MADV_HUGEPAGE) the text",
	  .is_untested = true },
	{ "file", GOAL_PROMOTE, REMEDY_CODE, FACT(FILE), 0,
	  .brief = "the file on a tmpfs with huge=within_size",
	  "Keep the file on a tmpfs mounted with huge=within_size, or map it at an offset and address aligned to {size} with madvise(MADV_HUGEPAGE)",
	  .is_untested = true },

	{ "khugepaged", GOAL_PROMOTE, REMEDY_MACHINE, FACT(ELIGIBLE), FACT(FILE),
	  .brief = "khugepaged/scan_sleep_millisecs = 100",
	  "It is eligible for huge pages, but was touched in smaller pieces or split since, as by a write after a fork. To have the kernel collapse such memory sooner, in every process: " SET("khugepaged/scan_sleep_millisecs", "100") },
	{ "mode-always", GOAL_PROMOTE, REMEDY_MACHINE, FACT(PRIVATE), FACT(MODE_ALWAYS),
	  .brief = "THP mode always",
	  "For every process on the machine, each of which may grow: " SET("enabled", "always") ". Then restart it",
	  .fills_all = true },

	{ "defrag", GOAL_END_HARM, REMEDY_SETTING, FACT(COMPACTS), 0,
	  .brief = "THP defrag = defer",
	  "Let no fault on the machine wait for compaction: " SET("defrag", "defer"), .is_untested = true },
	{ "jemalloc-off", GOAL_END_HARM, REMEDY_SETTING, FACT(JEMALLOC), 0,
	  .brief = "MALLOC_CONF=thp:never",
	  "If malloc gave this memory, start it with `MALLOC_CONF=thp:never`", .is_untested = true },
	{ "go-off", GOAL_END_HARM, REMEDY_SETTING, FACT(GO), 0,
	  .brief = "GODEBUG=disablethp=1",
	  "Start it with `GODEBUG=disablethp=1` (Go 1.21.6 or later)", .is_untested = true },
	{ "prctl-off", GOAL_END_HARM, REMEDY_SETTING, 0, 0,
	  .brief = "prctl(PR_SET_THP_DISABLE) at its start",
	  "Start it under prctl(PR_SET_THP_DISABLE), as by putting this before its command: `" WITHOUT_THP "`" },
	{ "stop-asking", GOAL_END_HARM, REMEDY_CODE, 0, FACT(MODE_ALWAYS),
	  .brief = "no MADV_HUGEPAGE",
	  "It asks for these pages. Drop its `madvise(MADV_HUGEPAGE)` there, or the switch that has its allocator or runtime ask" },
	{ "refuse", GOAL_END_HARM, REMEDY_CODE, 0, MANAGED,
	  .brief = "madvise(MADV_NOHUGEPAGE) in its code",
	  "In its code: `madvise(MADV_NOHUGEPAGE)` on these buffers before the first touch, or use them again" },
	{ "mode-madvise", GOAL_END_HARM, REMEDY_MACHINE, FACT(MODE_ALWAYS), FACT(ASKED),
	  .brief = "THP mode madvise",
	  "For every process on the machine that does not ask for huge pages: " SET("enabled", "madvise") },

	{ "demote", GOAL_FREE_COLD, REMEDY_LIVE, FACT(RUNS) | FACT(PRIVATE), 0,
	  .text = "With no restart: `{command}`" },
	{ "cold-pool", GOAL_FREE_COLD, REMEDY_CODE, FACT(HUGETLB), 0,
	  .brief = "the cold part off hugetlb",
	  "Map the cold part without hugetlb, and lower vm.nr_hugepages: reserved pages are never reclaimed",
	  .is_enough = true, .is_untested = true },
	{ "cold-jvm", GOAL_FREE_COLD, REMEDY_SETTING, HEAP(FACT(JVM)), 0,
	  .brief = "a smaller -Xms",
	  "Start the JVM with a smaller -Xms, or without -XX:+AlwaysPreTouch", .is_untested = true },
	{ "cold-code", GOAL_FREE_COLD, REMEDY_CODE, 0, MANAGED,
	  .brief = "MADV_NOHUGEPAGE on the cold part",
	  "In its code: madvise(MADV_NOHUGEPAGE) on these ranges before the first touch, and MADV_HUGEPAGE on the hot part alone",
	  .is_untested = true },
	{ "cold-mode", GOAL_FREE_COLD, REMEDY_MACHINE, HEAP(FACT(MODE_ALWAYS)), FACT(ASKED),
	  .brief = "THP mode madvise",
	  "For every process on the machine: " SET("enabled", "madvise") ". Then restart it, and promote what is hot",
	  .is_untested = true },
};
/* clang-format on */

const size_t remedy_count = sizeof(remedies) / sizeof(remedies[0]);
