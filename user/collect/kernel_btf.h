/*
 * The part of the kernel's BTF that a BPF object refers to. libbpf scans all 150,000 of the
 * kernel's types once for each type of ours, which was half the cost of starting; this scans them
 * once.
 */
#pragma once

#include <bpf/btf.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* A memfd with the kernel's structs and enums that are named in `ours`, or -1. */
int kernel_btf_excerpt(const struct btf *ours);
