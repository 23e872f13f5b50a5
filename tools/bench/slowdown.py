"""How much slower a fixed amount of work gets while each tool samples the whole machine."""
import contextlib
import tempfile
import time
from pathlib import Path

from tools.bench.support import loads, perf, processes
from tools.bench.support.meter import PGBPF, ROUNDS
from tools.bench.support.tables import print_table, spread
from tools.bench.support.targets import is_under, judge, median_limits

DEFAULT_HZ = 499
SLOWDOWN_ROUNDS = 3 * ROUNDS  # confidence limits need six or more


def work_seconds(name: str, *profiler: object) -> float:
    with contextlib.ExitStack() as stack:
        if profiler:
            process = stack.enter_context(processes.spawned(*profiler))
            time.sleep(0.5)
        with loads.running(name, 1) as load:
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


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print_table(f"Slowdown at {DEFAULT_HZ} Hz, in {SLOWDOWN_ROUNDS} rounds",
                    ["Program", "perf record, %", "pgbpf, %"],
                    (slowdown_row(name, Path(scratch)) for name in loads.chosen(loads.SMALL)))
