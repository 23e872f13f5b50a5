"""How often `promote --trial` gives the right answer, and its range beside a clock's.

Each trial gets a new process. The clock is that process's CPU time for a fixed amount of work,
before the trial and after a full promotion, relative to an untouched copy that takes turns with it.
"""
import concurrent.futures
import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.bench.huge_pages import driven
from tools.bench.support import tables
from tools.bench.support.meter import PGBPF
from tools.bench.support.targets import judge
from tools.debian_archive import ROOT

TRIALS, PHASE_SECONDS, TURNS, TURN_NS = 10, 2, 15, 20_000_000
CLEAR, NONE = "a clear gain", "none seen"
# With the right answer where one is required: the others show the method's bias and its floor.
CASES: list[tuple[str, list[object], str | None]] = [
    ("Pointer chase in 1M", ["chase", 64 << 10, 0, 1 << 10], NONE),
    ("Pointer chase in 128K, over 32 regions", ["chase", 64 << 10, 0, 128, "spread"], NONE),
    ("Pointer chase in 1G", ["chase", 1 << 20, 0, 1 << 20], CLEAR),
    ("Scan of 16M", ["scan", 64 << 10, 0, 16 << 10], None),
    ("Independent reads of 512M", ["gather", 512 << 10, 0, 512 << 10], None),
]


@dataclass
class Result:
    trial: dict[str, Any]
    clocked_percent: float


def pgbpf(*arguments: object) -> Any:
    """A region that the kernel refuses gives status 1, and a whole report all the same."""
    return json.loads(subprocess.run([str(PGBPF), *map(str, arguments), "--format", "json"],
                                     check=False, stdout=subprocess.PIPE).stdout)


def measure(program: Path, arguments: Sequence[object]) -> Result:
    command = program, *arguments, "driven"
    snapshot = program.with_suffix(".pgbpf")
    with driven(*command) as control, driven(*command) as subject, \
            concurrent.futures.ThreadPoolExecutor(1) as pool:
        for copy in control, subject:
            os.sched_setaffinity(copy.pid, {max(os.sched_getaffinity(0))})
        batches = max(TURN_NS * 20 // control.work(20), 1)

        def relative_time() -> float:
            return statistics.median(subject.work(batches) / control.work(batches)
                                     for _ in range(TURNS))

        def under_load(*arguments: object) -> Any:
            run = pool.submit(pgbpf, *arguments)
            while not run.done():
                subject.work(batches)
            return run.result()

        before = relative_time()
        under_load("record", "-p", subject.pid, "-d", 1, "-F", 4000, "-o", snapshot)
        result = under_load("promote", snapshot, "--trial", "--yes", "-d", PHASE_SECONDS)
        pgbpf("promote", snapshot, "--yes", *["--sampled"] * result["sampled"])
        return Result(result["trial"], 100 * (1 - relative_time() / before))


def row(name: str, results: list[Result]) -> list[object]:
    compared = [result.trial for result in results if result.trial["gain_percent"]]
    limits = [statistics.median(ends) for ends in zip(*(one["gain_percent"] for one in compared))]
    return [name, sum(result.trial["verdict"] == CLEAR for result in results), len(compared),
            tables.spread([one["estimate_percent"] for one in compared], 0) if compared else "",
            " to ".join(f"{limit:.0f}" for limit in limits),
            tables.spread([result.clocked_percent for result in results], 0)]


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="pgbpf-bench-") as scratch:
        program = Path(scratch, "heat")
        subprocess.run(["gcc", "-O2", "-g", "-D_GNU_SOURCE", ROOT / "tests/workloads/heat.c", "-o",
                        program], check=True)
        results = {name: [measure(program, arguments) for _ in range(TRIALS)]
                   for name, arguments, _ in CASES}
    tables.print_table(
        f"Trials: {TRIALS} of each workload, with gains in % of CPU time",
        ["Workload", "A clear gain", "Compared", "Estimate", "Median range", "By the clock"],
        [row(name, each) for name, each in results.items()])
    for name, _, answer in CASES:
        if answer:
            right = sum(result.trial["verdict"] == answer for result in results[name])
            judge(f'{name}: "{answer}"', f"{right} of {TRIALS}", "9 of 10", right >= 0.9 * TRIALS)
