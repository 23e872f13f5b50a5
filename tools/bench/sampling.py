"""What a sample costs in BPF and what it learns, and the time to the first.

If $PGBPF_BENCH_EARLIER names the program of an earlier build, the two take turns and are compared.
"""
import json
import mmap
import os
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tools.bench.support import bpf, loads, processes, programs
from tools.bench.support.meter import PGBPF, ROUNDS, measure
from tools.bench.support.shares import Shares, shares_in
from tools.bench.support.tables import print_table, spread
from tools.bench.support.targets import is_no_worse, judge

EARLIER = os.environ.get("PGBPF_BENCH_EARLIER")
TURNS = 2 * ROUNDS if EARLIER else ROUNDS  # confidence limits need six or more
HZ, WARM_SECONDS, TIMED_SECONDS = 1000, 1, 1.5
TIME_TOLERANCE_PERCENT, SHARE_TOLERANCE_POINTS = 3, 1
FAULTS = 50_000
CPU = max(os.sched_getaffinity(0))


@dataclass
class Turn:
    microseconds: float
    empty_microseconds: float
    shares: Shares


def microseconds_a_sample(holder: int, seconds: float) -> float:
    before = bpf.run_time(holder)
    time.sleep(seconds)
    spent = bpf.run_time(holder) - before
    return spent.ns / spent.runs / 1000


def turn(program: str | Path, name: str) -> Turn:
    """The load starts anew, so that every turn sees the same stretch of its work."""
    with tempfile.TemporaryDirectory() as scratch, bpf.statistics_enabled():
        snapshot = Path(scratch, "run.pgbpf")
        with loads.running(name, 10) as load:
            load.pin({CPU})  # so that no sample is cheap for being the idle task's
            with bpf.empty_program(bpf.CPU_CLOCK, period=10**9 // HZ, cpu=CPU):
                empty = microseconds_a_sample(os.getpid(), 0.2)
            with processes.spawned(program, "-q", "--source", "timer", "-F", HZ, "-C", CPU, "-o",
                                   snapshot, env={"XDG_CACHE_HOME": scratch}) as profiler:
                processes.wait_until(lambda: bpf.run_time(profiler.pid).runs, "sampling")
                time.sleep(WARM_SECONDS)
                ours = microseconds_a_sample(profiler.pid, TIMED_SECONDS)
                profiler.terminate()
                with load.paused_after(0.05):
                    profiler.wait()
        return Turn(ours, empty, shares_in(snapshot))


def row(title: str, turns: list[Turn]) -> list[str]:
    return [title, spread([one.empty_microseconds for one in turns]),
            spread([one.microseconds for one in turns]),
            *(f"{statistics.mean(getattr(one.shares, name) for one in turns):.1f}"
              for name in ("in_bpf", "sized", "typed"))]


def compare(name: str, pairs: list[tuple[Turn, Turn]]) -> None:
    rises = [100 * (ours.microseconds / earlier.microseconds - 1) for ours, earlier in pairs]
    judge(f"{name}: rise of the time in BPF, %", spread(rises, 0), "0",
          is_no_worse(rises, TIME_TOLERANCE_PERCENT))
    for what, share in ("a page size", "sized"), ("a type", "typed"):
        falls = [getattr(earlier.shares, share) - getattr(ours.shares, share)
                 for ours, earlier in pairs]
        judge(f"{name}: fall of the share with {what}, points", spread(falls, 1), "0",
              is_no_worse(falls, SHARE_TOLERANCE_POINTS))


def rows(name: str) -> list[list[str]]:
    if not EARLIER:
        return [row(name, [turn(PGBPF, name) for _ in range(TURNS)])]
    ours: list[Turn] = []
    earlier: list[Turn] = []
    builds = [(str(PGBPF), ours), (EARLIER, earlier)]
    for _ in range(TURNS):
        for program, turns in builds:
            turns.append(turn(program, name))
        builds.reverse()
    compare(name, list(zip(ours, earlier)))
    return [row(name, ours), row(f"{name}, earlier build", earlier)]


def hot_loop_row() -> list[str]:
    """The first samples of a loop come before its recipes, so the run is not a short one."""
    with processes.spawned(programs.compiled(loads.HERE / "hot_loop.c")) as loop:
        stats = measure(PGBPF, "--source", "timer", "-F", HZ, "-d", 10, "-p", loop.pid, "--format",
                        "json").json["stats"]
    share = 100 * stats["in_bpf"] / stats["taken"]
    judge("A hot loop's samples counted in BPF", f"{share:.1f}%", "99%", share >= 99)
    return ["A hot loop's samples counted wholly in BPF, in its first 10 s", f"{share:.1f}%"]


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


def first_sample_row(scratch: Path) -> list[str]:
    samples, delays = scratch / "samples.jsonl", []
    with loads.running("lua", 10) as load:
        for _ in range(5):
            started = time.monotonic_ns()
            measure(PGBPF, "-q", "-d", "0.2", "-p", load.pid, "--samples", samples)
            first = min(json.loads(line)["time_ns"] for line in samples.read_text().splitlines())
            delays.append((first - started) / 1e6)
    delay = statistics.median(delays)
    judge("To the first sample, ms", f"{delay:.0f}", "200", delay < 200)
    return ["From the start to the first sample", f"{spread(delays, 0)} ms"]


def main() -> None:
    print_table(f"A timer sample at {HZ} Hz, in {TURNS} turns",
                ["Program", "Empty program, us", "Time in BPF, us", "Counted in BPF, %",
                 "With a page size, %", "With a type, %"],
                (one for name in loads.chosen(loads.SMALL + loads.LARGE) for one in rows(name)))
    with tempfile.TemporaryDirectory() as scratch:
        print_table("Other costs", ["Measure", "Result"],
                    [kernel_walks_row(), first_sample_row(Path(scratch)), hot_loop_row()])
