"""What leaving it on costs: the agent's first three minutes beside two busy cores."""
import contextlib
import sqlite3
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tools.bench.support import bpf, loads, metrics, processes
from tools.bench.support.meter import MIB, PGBPF
from tools.bench.support.shares import Shares, shares_in
from tools.bench.support.tables import print_table
from tools.bench.support.targets import judge
from tools.bench.support.watch import Watch

MINUTE, MINUTES = 60, 3
AGREEMENT = 0.1
# What keeps two cores busy, and the target for the third minute in percent of a core.
CASES: dict[str, tuple[list[str], float | None]] = {
    "clang+python": (["clang", "python"], 1),
    "clang": (["clang", "clang"], 1),
    "postgres": (["postgres"], 1),
    "javac": (["javac"], 1),
    "python": (["python", "python"], 1),
    "redis": (["redis"], 0.3),
    "churn": (["churn", "churn"], None),
}


@dataclass
class Result:
    watch: Watch
    percents: list[float]
    delay_seconds: float  # from the end of an interval to its snapshot, at worst
    shares: list[Shares]
    own: dict[str, float]
    snapshot_bytes: int


def sampled_seconds(snapshot: Path) -> float:
    with contextlib.closing(sqlite3.connect(f"{snapshot.as_uri()}?immutable=1", uri=True)) as file:
        return float(file.execute("select sum(duration_ns) / 1e9 from runs").fetchone()[0])


def watch_to_snapshot(watch: Watch, folder: Path, count: int) -> float:
    """When the snapshot was seen."""
    while len(list(folder.glob("*.pgbpf"))) < count:
        if watch.times[-1] > (count + 5) * MINUTE:
            raise RuntimeError(f"snapshot {count} is five minutes late")
        watch.one_second()
    watch.one_second()
    return watch.times[-2]


def run(names: list[str], scratch: Path) -> Result:
    folder, textfile = scratch / "snapshots", scratch / "pgbpf.prom"
    with contextlib.ExitStack() as stack:
        busy = [stack.enter_context(loads.running(name, 4 * MINUTES * MINUTE)) for name in names]
        stack.enter_context(bpf.statistics_enabled())
        watch = Watch(stack.enter_context(processes.spawned(
            PGBPF, "agent", "--source", "timer", "--interval", MINUTE, "--output-dir", folder,
            "--textfile", textfile, env={"XDG_CACHE_HOME": str(scratch / "cache")})))
        seen = [watch_to_snapshot(watch, folder, minute + 1) for minute in range(MINUTES)]
        snapshots, own = sorted(folder.glob("*.pgbpf")), metrics.parsed(textfile.read_text())
        for load in busy:
            load.check()
    lengths = [sampled_seconds(snapshot) for snapshot in snapshots]
    return Result(watch, [watch.percent_in_minute(minute) for minute in range(MINUTES)],
                  max(when - sum(lengths[:count]) for count, when in enumerate(seen, 1)),
                  [shares_in(snapshot) for snapshot in snapshots], own,
                  max(snapshot.stat().st_size for snapshot in snapshots))


def cost_row(case: str, result: Result) -> list[str]:
    third, target, watch = result.percents[-1], CASES[case][1], result.watch
    if target:
        judge(f"{case}: third minute, % of a core", f"{third:.2f}", str(target), third <= target)
    return [case, *(f"{percent:.2f}" for percent in result.percents),
            f"{watch.judged_worst_minute(case):.2f}", f"{watch.judged_peak_mib(case):.0f}"]


def snapshot_row(case: str, result: Result) -> list[str]:
    """Work that waits for the budget must not leave a snapshot without its names."""
    unnamed = max(shares.unnamed for shares in result.shares)
    judge(f"{case}: samples left unnamed, worst snapshot", f"{unnamed:.2f}%", "0%", not unnamed)
    return [case, *(", ".join(f"{getattr(shares, name):.0f}" for shares in result.shares)
                    for name in ("in_bpf", "sized", "typed")),
            f"{unnamed:.1f}", f"{result.delay_seconds:.0f}", f"{result.snapshot_bytes / 1e3:.0f}"]


def agreement_row(case: str, result: Result) -> list[str]:
    watch = result.watch
    cpu = watch.cpu_seconds[-1]
    own_cpu = result.own["pgbpf_agent_cpu_seconds_total"]
    own_mib = result.own["pgbpf_agent_peak_memory_bytes"] / MIB
    for what, ratio in ("CPU", own_cpu / cpu), ("peak memory", own_mib / watch.memory.peak_mib):
        judge(f"{case}: own {what} over the outside figure", f"{ratio:.2f}",
              f"{1 - AGREEMENT}-{1 + AGREEMENT}", abs(ratio - 1) <= AGREEMENT)
    return [case, f"{own_cpu:.2f}", f"{cpu:.2f}", f"{watch.bpf_seconds:.2f}", f"{own_mib:.0f}",
            f"{watch.memory.peak_mib:.0f}"]


def main() -> None:
    results = {}

    def measured(case: str) -> list[str]:
        with tempfile.TemporaryDirectory() as scratch:
            results[case] = run(CASES[case][0], Path(scratch))
        return cost_row(case, results[case])

    print_table("The agent's CPU, in % of a core, and its memory",
                ["Load", "First minute", "Second", "Third", "Worst 60 s", "Peak MiB"],
                map(measured, loads.chosen(CASES)))
    print_table("Its three snapshots, in % of all samples",
                ["Load", "Counted in BPF", "With a page size", "With a type", "Unnamed, most",
                 "Longest wait, s", "Largest, KB"], (snapshot_row(*one) for one in results.items()))
    print_table("Its own metrics, beside the outside figures",
                ["Load", "Own CPU s", "Outside", "Of that in BPF", "Own peak MiB", "Outside"],
                (agreement_row(*one) for one in results.items()))
