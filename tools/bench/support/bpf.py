"""The kernel's statistics of BPF run time, and an empty program to compare with."""
import contextlib
import ctypes
import fcntl
import os
import platform
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from tools.bench.support import meter

CPU_CLOCK, MINOR_FAULTS = 0, 5
SAMPLE_ADDRESS, SAMPLE_PAGE_SIZES = 1 << 3, 1 << 22 | 1 << 23
PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241, "ppc64le": 319}
SET_BPF = 0x40042408
PROGRAM_TYPE_PERF_EVENT = 7
RETURN_ZERO = struct.pack("<QQ", 0xb7, 0x95)


@contextlib.contextmanager
def descriptor(result: int) -> Iterator[int]:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    try:
        yield result
    finally:
        os.close(result)


def libbpf() -> ctypes.CDLL:
    return ctypes.CDLL("libbpf.so.1", use_errno=True)


def statistics_enabled() -> contextlib.AbstractContextManager[int]:
    """They last as long as the descriptor, so no setting is left changed."""
    return descriptor(libbpf().bpf_enable_stats(0))


@dataclass
class RunTime:
    ns: int
    runs: int

    def __sub__(self, earlier: "RunTime") -> "RunTime":
        return RunTime(self.ns - earlier.ns, self.runs - earlier.runs)


def run_time(pid: int) -> RunTime:
    """Of all the programs that a process holds; but only a sample counts as a run."""
    programs = meter.bpf_objects(pid, "prog")
    return RunTime(sum(meter.field(info, "run_time_ns") for info in programs),
                   sum(meter.field(info, "run_cnt") for info in programs
                       if meter.field(info, "prog_type") == PROGRAM_TYPE_PERF_EVENT))


@contextlib.contextmanager
def empty_program(event: int, period: int, sample_type: int = 0, cpu: int = -1) -> Iterator[None]:
    """Runs `return 0` on a software event of one CPU, or else of the calling thread."""
    pid = 0 if cpu < 0 else -1
    attributes = struct.pack("<IIQQQ", 1, 128, event, period, sample_type).ljust(128, b"\0")
    syscall = ctypes.CDLL(None, use_errno=True).syscall
    with descriptor(libbpf().bpf_prog_load(PROGRAM_TYPE_PERF_EVENT, b"empty", b"GPL", RETURN_ZERO,
                                           ctypes.c_size_t(2), None)) as program, \
            descriptor(syscall(PERF_EVENT_OPEN[platform.machine()], attributes, pid, cpu, -1,
                               ctypes.c_ulong(0))) as sampler:
        fcntl.ioctl(sampler, SET_BPF, program)
        yield
