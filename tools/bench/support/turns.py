"""The gain of huge pages, measured on a noisy machine.

Two copies of a workload take short turns at the same work on one CPU, and report their own CPU
time. They never get equally good physical pages, so where a live copy can be promoted, the gain is
the change, from before to after, of its time relative to the untouched copy's.
"""
import contextlib
import ctypes
import itertools
import json
import os
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.bench.support import meter
from tools.bench.support.processes import pin
from tools.bench.support.targets import judge

HUGE = 2 << 20
SYS_PROCESS_MADVISE, MADV_COLLAPSE = 440, 25
TURN_NS, BLOCKS, SAMPLES_A_SECOND = 30_000_000, 5, 2000
CPU = max(os.sched_getaffinity(0))


@dataclass
class Copy:
    pid: int
    work: Callable[[int], int]  # does that many batches, and returns their CPU nanoseconds

    def batches_in_turn(self) -> int:
        return max(TURN_NS * 20 // self.work(20), 1)


Starter = Callable[[], contextlib.AbstractContextManager[Copy]]


@contextlib.contextmanager
def apart(*pids: int) -> Iterator[None]:
    """The servers get one CPU. This process, and so every client, gets the others."""
    cpus = os.sched_getaffinity(0)
    for pid in pids:
        pin(pid, {CPU})
    os.sched_setaffinity(0, cpus - {CPU} or cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, cpus)


def pgbpf(*arguments: object, check: bool = True) -> Any:
    return json.loads(subprocess.run([str(meter.PGBPF), *map(str, arguments), "--format", "json"],
                                     check=check, stdout=subprocess.PIPE).stdout)


def record(pid: int, work: Callable[[], object], seconds: float, snapshot: Path) -> None:
    """Of whole calls of `work`, so that each of its phases has its true share."""
    command = [meter.PGBPF, "record", "--verbose", "--quiet", "-p", pid, "-d", "1h",
               "-F", SAMPLES_A_SECOND, "-o", snapshot]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as recorder:
        assert recorder.stderr
        log = "".join(itertools.takewhile(lambda line: "sampling has begun" not in line,
                                          recorder.stderr))
        try:
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                work()
        finally:
            recorder.send_signal(signal.SIGINT)
            log += recorder.stderr.read()
    if recorder.returncode:
        raise RuntimeError(f"{recorder.args!r} failed:\n{log}")


def collapse(pid: int) -> None:
    """All that the kernel will of a process's private memory."""
    pidfd, libc = os.pidfd_open(pid), ctypes.CDLL(None)
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        start, end = (int(address, 16) for address in line.split()[0].split("-"))
        if line.split()[1] == "rw-p":
            # One by one, since a call for many ends at some kinds of refusal.
            for region in range(start + -start % HUGE, end - HUGE + 1, HUGE):
                libc.syscall(SYS_PROCESS_MADVISE, pidfd, (ctypes.c_size_t * 2)(region, HUGE), 1,
                             MADV_COLLAPSE, 0)
    os.close(pidfd)


@dataclass
class Pages:
    """Sums over a family. Shared memory counts in each process that maps it."""
    data_bytes: int
    huge_bytes: int
    table_bytes: int

    @classmethod
    def of(cls, pid: int) -> "Pages":
        texts = [meter.read(f"/proc/{member}/status") + meter.read(f"/proc/{member}/smaps_rollup")
                 for member in meter.family(pid)]

        def total(*names: str) -> int:
            return 1024 * sum(meter.field(text, name) for text in texts for name in names)

        return cls(total("Anonymous", "RssShmem"), total("AnonHugePages", "ShmemPmdMapped"),
                   total("VmPTE"))

    def require_huge(self, share: float = 0.9, spare_bytes: int = 0) -> None:
        if self.huge_bytes < share * (self.data_bytes - spare_bytes):
            raise RuntimeError(f"only {self.huge_bytes // meter.MIB}M of "
                               f"{self.data_bytes // meter.MIB}M are on huge pages")


def relative_times(control: Copy, subject: Copy, batches: int, rounds: int) -> list[float]:
    """The subject's time over the control's, in each round."""
    ratios = []
    for number in range(rounds):
        times = {}
        for copy in (control, subject) if number % 2 else (subject, control):
            copy.work(max(batches // 2, 1))  # takes the caches back from the other copy
            times[copy.pid] = copy.work(batches)
        ratios.append(times[subject.pid] / times[control.pid])
    return ratios


def gains(before: Sequence[float], after: Sequence[float]) -> list[float]:
    """In percent. No two blocks share a stretch of time, so a drift shows in their spread."""
    count = min(BLOCKS, len(after))

    def median(ratios: Sequence[float], block: int) -> float:
        return statistics.median(ratios[block * len(ratios) // count:
                                        (block + 1) * len(ratios) // count])

    return [100 * (1 - median(after, block) / median(before, block)) for block in range(count)]


def judge_widths(ranges: Sequence[Sequence[int]]) -> None:
    narrow = sum(high - low <= max((low + high) / 2, 6) for low, high in ranges)
    judge("Ranges no wider than their midpoint or 6 points", f"{narrow} of {len(ranges)}", "all",
          narrow == len(ranges))
