/* The one BPF object: a program for each source, over shared maps. */
#include "faults.h"
#include "hardware.h"
#include "queries.h"
#include "timer.h"
#include "traced.h"

/* The kernel lends its memory-reading helpers only to programs with a GPL-compatible licence. */
char licence[] SEC("license") = "Dual BSD/GPL";
