"""A run with -p on a quiet machine, and while other processes fork and map without pause.

The target starts one short process after another, so a lost record leaves samples with no binary.
It has a core to itself, and so gives as many samples either way.
"""
import contextlib
import os
import statistics
import tempfile
from pathlib import Path

from tools.bench.support import bpf, loads, processes, programs
from tools.bench.support.meter import PGBPF, ROUNDS, Usage, measure
from tools.bench.support.tables import print_table, spread
from tools.bench.support.targets import judge

SECONDS, NEIGHBOURS = 10, 4


def run(neighbours: int) -> Usage:
    cpus = os.sched_getaffinity(0)
    with contextlib.ExitStack() as stack:
        cache = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(bpf.statistics_enabled())
        for _ in range(neighbours):
            stack.enter_context(loads.running("churn", SECONDS)).pin(cpus - {max(cpus)} or cpus)
        target = stack.enter_context(processes.spawned(
            "taskset", "--cpu-list", max(cpus), "sh", "-c", loads.AGAIN_AND_AGAIN,
            programs.executable("lua"), "-e", loads.SHORT_LUA_JOB))
        usage = measure(PGBPF, "--source", "timer", "-d", SECONDS, "-p", target.pid, "--sort",
                        "dso,type", "--format", "json", cache=cache)
    return usage


def seconds(usage: Usage) -> float:
    return usage.cpu_seconds + usage.bpf_seconds


def lost_records(runs: list[Usage]) -> int:
    return sum(one.json["stats"]["lost_process_records"] for one in runs)


def without_binary(runs: list[Usage]) -> int:
    return sum(row["samples"] for one in runs for row in one.json["rows"] if not row["dso"])


def row(title: str, runs: list[Usage]) -> list[object]:
    return [title, spread([seconds(one) for one in runs]),
            spread([one.peak_mib for one in runs], 0),
            f"{sum(one.json['samples'] for one in runs):,}", without_binary(runs),
            f"{lost_records(runs):,}"]


def main() -> None:
    quiet, busy = [], []
    for _ in range(ROUNDS):
        quiet.append(run(0))
        busy.append(run(NEIGHBOURS))
    print_table(f"{ROUNDS} runs of {SECONDS} s with -p",
                ["Machine", "CPU s, with BPF", "Peak MiB", "Samples", "With no binary",
                 "Process records lost"],
                [row("Quiet", quiet), row(f"{NEIGHBOURS} other processes fork and map", busy)])
    ratio = statistics.median(map(seconds, busy)) / statistics.median(map(seconds, quiet))
    judge("Times the CPU of a quiet machine", f"{ratio:.1f}", "2", ratio <= 2)
    for what, count in (("Process records lost", lost_records(busy)),
                        ("Samples with no binary", without_binary(busy))):
        judge(what, f"{count:,}", "0", count == 0)
