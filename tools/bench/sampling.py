"""What sampling costs the machine: time in BPF, slowdown of a workload, and the start."""
import contextlib
import json
import mmap
import os
import statistics
import tempfile
import time
from pathlib import Path

from tools.bench.support import bpf, perf, programs
from tools.bench.support.meter import PGBPF, ROUNDS, listing, measure
from tools.bench.support.tables import print_table, spread
from tools.bench.support.targets import is_under, judge, median_limits

DEFAULT_HZ = 499
FAULTS = 50_000
SLOWDOWN_ROUNDS = 3 * ROUNDS  # confidence limits need six or more


def microseconds_a_run(holder: int) -> list[float]:
    """One figure for each of several seconds."""
    figures = []
    for _ in range(ROUNDS):
        before = bpf.run_time(holder)
        time.sleep(1)
        spent = bpf.run_time(holder) - before
        figures.append(spent.ns / spent.runs / 1000)
    return figures


def bpf_time_row(name: str) -> list[str]:
    with programs.running(name, 2 * ROUNDS + 4) as load, bpf.statistics_enabled():
        # On one CPU, no sample is cheap for being another process's.
        cpu = max(os.sched_getaffinity(0))
        for thread in listing(f"/proc/{load.pid}/task"):
            os.sched_setaffinity(int(thread.name), {cpu})
        with programs.spawned(PGBPF, "--source", "timer", "-F", 1000, "-C", cpu) as profiler:
            time.sleep(2)
            ours = microseconds_a_run(profiler.pid)
        with bpf.empty_program(bpf.CPU_CLOCK, period=1_000_000, cpu=cpu):
            empty = microseconds_a_run(os.getpid())
    ratio = statistics.median(ours) / statistics.median(empty)
    judge(f"{name}: time in BPF over the empty program's", f"{ratio:.1f}", "6", ratio <= 6)
    return [name, spread(empty), spread(ours), f"{ratio:.1f}"]


def fault_ns(sample_type: int) -> float:
    with mmap.mmap(-1, FAULTS * mmap.PAGESIZE, mmap.MAP_PRIVATE) as memory, \
            bpf.empty_program(bpf.MINOR_FAULTS, 1, sample_type):
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        started = time.thread_time_ns()
        touched = memory[::mmap.PAGESIZE]
        return (time.thread_time_ns() - started) / len(touched)


def kernel_walks_row() -> list[str]:
    """The kernel's two walks precede the program, so they show only as slower page faults."""
    extra = [(fault_ns(bpf.SAMPLE_ADDRESS | bpf.SAMPLE_PAGE_SIZES) - fault_ns(bpf.SAMPLE_ADDRESS))
             / 1000 for _ in range(15)]
    return ["The kernel's two page-size walks, in a warm cache", f"{spread(extra, 3)} us"]


def work_seconds(name: str, *profiler: object) -> float:
    with contextlib.ExitStack() as stack:
        if profiler:
            process = stack.enter_context(programs.spawned(*profiler))
            time.sleep(0.5)
        with programs.running(name, 1) as load:
            seconds = load.wait()
        if profiler and process.poll() is not None:
            raise RuntimeError(f"{profiler[0]} ended early")
    return seconds


def slowdown_row(name: str, scratch: Path) -> list[str]:
    ours, theirs = [], []
    for _ in range(SLOWDOWN_ROUNDS):
        under_pgbpf = work_seconds(name, PGBPF, "--source", "timer", "-d", "10m")
        alone = work_seconds(name)
        under_perf = work_seconds(name, perf.executable(), "record", "-a", "-e", "cpu-clock", "-F",
                                  DEFAULT_HZ, "--no-buildid", "-o", scratch / "perf.data")
        ours.append(100 * (under_pgbpf / alone - 1))
        theirs.append(100 * (under_perf / alone - 1))
    excess = [our - their for our, their in zip(ours, theirs)]
    judge(f"{name}: slowdown less perf's, confidence limits in points",
          "{:.1f} to {:.1f}".format(*median_limits(excess)), "0", is_under(excess, 0))
    return [name, spread(theirs, 1), spread(ours, 1)]


def first_sample_row(scratch: Path) -> list[str]:
    samples, delays = scratch / "samples.jsonl", []
    with programs.running("lua", 10) as load:
        for _ in range(5):
            started = time.monotonic_ns()
            measure(PGBPF, "-q", "-d", "0.2", "-p", load.pid, "--samples", samples)
            first = min(json.loads(line)["time_ns"] for line in samples.read_text().splitlines())
            delays.append((first - started) / 1e6)
    delay = statistics.median(delays)
    judge("To the first sample, ms", f"{delay:.0f}", "200", delay < 200)
    return ["From the start to the first sample", f"{spread(delays, 0)} ms"]


def main() -> None:
    print_table("Time in BPF for a timer sample at 1 kHz",
                ["Program", "Empty program, us", "pgbpf, us", "Ratio"],
                map(bpf_time_row, programs.NAMES))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        print_table(f"Slowdown at {DEFAULT_HZ} Hz, in {SLOWDOWN_ROUNDS} rounds",
                    ["Program", "perf record, %", "pgbpf, %"],
                    (slowdown_row(program, scratch) for program in programs.NAMES))
        print_table("Other costs", ["Measure", "Result"],
                    [kernel_walks_row(), first_sample_row(scratch)])
