"""What pgbpf reads of the kernel's memory, as a kprobe on those reads sees it. In a confidential
VM, one read of an unrelated page can end the machine."""
import base64
import re
import struct

import pytest

from harness import KIB

LARGEST_STRUCT_BYTES = 16 * KIB
FRAME_BITS = (1 << 48) - 1
ADDRESS_BITS = (1 << 64) - 1
PT_LOAD = 1
SECOND_ARGUMENT = {"amd64": "%si", "arm64": "%x1"}
LEAST = "with_capabilities cap_bpf,cap_perfmon,cap_sys_resource,cap_ipc_lock"
ONLY_QUERIES = ("echo 0 >tracing_on; echo traceon >events/kprobes/run/trigger; "
                "echo traceoff >events/kprobes/ran/trigger")
PARANOID = "/proc/sys/kernel/perf_event_paranoid"


def traced_reads(guest, setup, command):
    """(address, the word there) of each read in turn. The word is 0 where nothing is mapped."""
    address = SECOND_ARGUMENT[guest.kernel.architecture]
    guest.put("trace.sh", f"""
        mount -t tracefs none /sys/kernel/tracing; cd /sys/kernel/tracing
        level=$(cat {PARANOID}); echo 2 >{PARANOID}
        trap 'echo $level >{PARANOID}; rmdir instances/reads; echo >kprobe_events' EXIT
        echo 'p:read copy_from_kernel_nofault at={address} word=+0({address})' >>kprobe_events
        echo 'p:run bpf_prog_test_run_raw_tp' >>kprobe_events
        echo 'r:ran bpf_prog_test_run_raw_tp' >>kprobe_events
        mkdir instances/reads
        (cd instances/reads; {setup}; echo 1 >events/kprobes/read/enable)
        (cd /tmp; {command}) >&2
        grep -o 'at=.*' instances/reads/trace || true""".encode())
    result = guest.run("unshare -m sh -e trace.sh")
    reads = re.findall(r"at=(\w+) word=(0x\w+)?", result.stdout)
    return [(int(at, 16), int(word or "0", 16)) for at, word in reads], result.stderr


def linear_offset(guest):
    """By the kernel's own account: /proc/kcore gives both addresses of each stretch of RAM."""
    core = base64.b64decode(guest.run("head -c 4096 /proc/kcore | base64").stdout)
    start, count = struct.unpack_from("<Q16xH", core, 32)
    segments = [struct.unpack_from("<I12xQQ8xQ", core, start + 56 * i) for i in range(count)]
    _, virtual, physical = max((size, virtual, physical) for kind, virtual, physical, size
                               in segments if kind == PT_LOAD and 0 < physical < ADDRESS_BITS)
    return virtual - physical


def kernel_image(guest):
    """From the first address of its code to the last of its data."""
    start = int(guest.run("grep -m1 -w _stext /proc/kallsyms").stdout.split()[0], 16)
    code, data = re.findall(r"(\w+)-(\w+) : Kernel (?:code|data)",
                            guest.run("cat /proc/iomem").stdout)
    return start, start + int(data[1], 16) - int(code[0], 16)


def test_start_up_reads_only_what_the_kernel_points_to(guest, kernel):
    """Each read lies in a struct or a table that an earlier one named, or in the kernel's image."""
    if kernel.architecture not in SECOND_ARGUMENT:
        pytest.skip("this follows only little-endian tables that fill a page each")
    reads, output = traced_reads(
        guest, ONLY_QUERIES,
        f"{LEAST} pgbpf --source faults --user-only --format csv -s page_size,backing,node -- "
        f"page_kinds 0 base:{kernel.page_size}")
    assert "page tables" not in output and f"{kernel.page_size},base,0" in output, output
    offset, task = linear_offset(guest), reads[0][0]
    known = [(task - LARGEST_STRUCT_BYTES, task + LARGEST_STRUCT_BYTES)]
    if kernel.architecture == "arm64":
        known.append(kernel_image(guest))
    tables = []
    for address, word in reads:
        in_table = address & -kernel.page_size in tables
        assert in_table or any(low <= address < high for low, high in known), hex(address)
        known.append((word, word + LARGEST_STRUCT_BYTES))
        if word & 1:
            tables.append((word & FRAME_BITS & -kernel.page_size) + offset)
    assert sum(address & -kernel.page_size in tables for address, _ in reads) >= 2


def test_a_programs_registers_lead_to_no_read_of_the_kernel(guest, kernel):
    if kernel.architecture != "amd64":
        pytest.skip("the return address is in a register, so no stack is read")
    address = kernel_image(guest)[0]
    reads, output = traced_reads(
        guest, f"echo 'at == {address:#x}' >events/kprobes/read/filter",
        f"pgbpf --source timer --user-only --format csv -s symbol -- stray_stack {address:#x} "
        "30000000")
    assert "main," in output
    assert not reads


def test_no_word_of_the_kernels_stack_leads_to_a_read_that_it_would_warn_of(guest, kernel):
    """The search for a fault's description meets stack canaries, which are new in each process."""
    if kernel.architecture != "amd64":
        pytest.skip("only x86 kernels warn of such a read")
    reads, output = traced_reads(
        guest, f"echo 'at >= {1 << 63:#x} && at < {0xff << 56:#x}' >events/kprobes/read/filter",
        "pgbpf --source timer -F 4000 --format csv -s kernel_work -- "
        "sh -c 'for i in $(seq 16); do steady_faults 500; done >/dev/null'")
    assert "fault," in output
    assert not reads
