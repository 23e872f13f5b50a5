/*
 * The part of the kernel's BTF that a BPF object refers to. libbpf would copy all 150,000 types
 * twice, and scan them once for each type of ours: more than half the cost of starting.
 */
#pragma once

#include <bpf/btf.h>

/*
 * `fd` holds the kernel's BTF. Replaces it, under the same number, by a file with only the structs
 * and enums that are named in `ours`. If that fails it stays as it is.
 */
void kernel_btf_narrow(int fd, const struct btf *ours);
