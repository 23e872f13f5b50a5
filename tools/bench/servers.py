"""The gain that `pgbpf advise` predicts for stock servers, beside the gain that huge pages bring.

usage: python3 -m tools.bench.servers FOLDER
That advises anew on what a run kept in $PGBPF_BENCH_KEEP, and starts no server.
"""
import contextlib
import json
import os
import statistics
import sys
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tools.bench.support import loads, lookups, postgres, tables, turns
from tools.bench.support.meter import MIB, ROUNDS
from tools.bench.support.targets import judge, print_verdicts
from tools.bench.support.turns import Pages, Starter, pgbpf

RECORD_SECONDS = 6
SHORT_ROUNDS = 50 * ROUNDS
RUN_STEPS = 40
SCRAPS_BYTES = 32 * MIB  # stacks, libraries' data and the ends of mappings, which stay small


@dataclass
class Measured:
    gains: list[float]
    before: Pages
    after: Pages


def check_base(pages: Pages) -> Pages:
    if pages.huge_bytes > pages.data_bytes / 10:
        raise RuntimeError("the server is on huge pages already: set THP mode madvise")
    return pages


def collapsed_live(start: Starter, snapshot: Path, start_subject: Starter | None = None,
                   huge_share: float = 0.9) -> Measured:
    """Where the subject cannot be a stock server, the control is recorded in its place."""
    with start() as control, (start_subject or start)() as subject, \
            turns.apart(control.pid, subject.pid):
        batches, stock = control.batches_in_turn(), control if start_subject else subject
        turns.record(stock.pid, lambda: stock.work(batches), RECORD_SECONDS, snapshot)
        before = turns.relative_times(control, subject, batches, SHORT_ROUNDS)
        base = check_base(Pages.of(subject.pid))
        turns.collapse(subject.pid)
        after = turns.relative_times(control, subject, batches, SHORT_ROUNDS)
        (huge := Pages.of(subject.pid)).require_huge(huge_share, SCRAPS_BYTES)
    return Measured(turns.gains(before, after), base, huge)


def started_huge(load: Callable[[postgres.Server], postgres.Steps], snapshot: Path, steps: int,
                 rounds: int) -> Measured:
    """PostgreSQL's segment is misaligned, so no live one can be collapsed.

    A round is the sum of that many steps, which the two copies take in turns.
    """
    with postgres.running(huge=False) as control, postgres.running(huge=True) as subject, \
            turns.apart(control.pid, subject.pid), contextlib.closing(load(control)) as base, \
            contextlib.closing(load(subject)) as huge:
        # A round then ends just before pgbench does, while there are page tables to be seen.
        for _ in range(max(steps - 1, 1)):
            next(base), next(huge)
        ratios = []
        for _ in range(rounds):
            base_ns, huge_ns = map(sum, zip(*((next(base), next(huge)) for _ in range(steps))))
            ratios.append(huge_ns / base_ns)
        before, after = check_base(Pages.of(control.pid)), Pages.of(subject.pid)
        after.require_huge(spare_bytes=SCRAPS_BYTES)
        turns.record(control.pid, lambda: [next(base) for _ in range(steps)], RECORD_SECONDS,
                     snapshot)
    return Measured(turns.gains([1] * rounds, ratios), before, after)


CASES: dict[str, Callable[[Path], Measured]] = {
    "postgres-8": partial(started_huge, partial(postgres.old_connections, clients=8),
                          steps=1, rounds=SHORT_ROUNDS),
    "postgres-100": partial(started_huge, partial(postgres.young_connections, clients=100,
                                                  transactions=1000, steps=RUN_STEPS),
                            steps=RUN_STEPS, rounds=ROUNDS + 2),
    "postgres-connect": partial(started_huge, partial(postgres.single_use_connections, clients=8),
                                steps=5 * ROUNDS, rounds=turns.BLOCKS),
    "nginx": partial(collapsed_live, lookups.nginx),
    "redis-large": partial(collapsed_live, partial(lookups.redis, 4_000_000)),
    "redis-tiny": partial(collapsed_live, partial(lookups.redis, 1000)),
    "memcached": partial(collapsed_live, partial(lookups.memcached, 4_000_000)),
    "mariadb": partial(collapsed_live, partial(lookups.mariadb, allow_thp=False),
                       start_subject=partial(lookups.mariadb, allow_thp=True)),
    "java": partial(collapsed_live, partial(lookups.map_server, "java", 4_000_000)),
    "python": partial(collapsed_live, partial(lookups.map_server, "python", 2_000_000)),
    # V8 keeps small objects in scattered mappings of 256K. Only the map's table can be huge.
    "node": partial(collapsed_live, partial(lookups.map_server, "node", 4_000_000),
                    huge_share=0.15),
}


@dataclass
class Result:
    name: str
    service: Any  # as `advise` has it
    measured: Measured

    @classmethod
    def kept(cls, folder: Path, name: str) -> "Result":
        figures = json.loads((folder / f"{name}.json").read_text())
        return cls(name, pgbpf("advise", folder / f"{name}.pgbpf")["services"][0],
                   Measured(figures["gains"], Pages(**figures["before"]),
                            Pages(**figures["after"])))

    @property
    def gain(self) -> float:
        return statistics.median(self.measured.gains)

    def is_in_range(self) -> bool:
        """In whole points, as the range is: or a true gain of 0 would miss half of the time."""
        predicted = self.service["gain_percent"]
        return bool(predicted and predicted[0] <= round(self.gain) <= predicted[1])

    def row(self) -> list[str]:
        service, before, after = self.service, self.measured.before, self.measured.after
        kernel, table_bytes = service["kernel_memory_percent"], service["page_table_bytes"]
        return [self.name, service["verdict"],
                "-".join(map(str, service["gain_percent"] or ["unknown"])),
                tables.spread(self.measured.gains, 1),
                "unknown" if kernel is None else f"{kernel:.1f}",
                f"{after.huge_bytes / after.data_bytes:.0%}",
                "unknown" if table_bytes is None else f"{table_bytes / MIB:.1f}",
                f"{before.table_bytes / MIB:.1f}", f"{after.table_bytes / MIB:.1f}"]


def judge_cases(measure: str, outcomes: dict[str, bool], least_percent: int) -> None:
    misses = [name for name, is_met in outcomes.items() if not is_met]
    met = len(outcomes) - len(misses)
    judge(measure, f"{met} of {len(outcomes)}" + (f"; not {', '.join(misses)}" if misses else ""),
          f"{least_percent}%", 100 * met >= least_percent * len(outcomes))


def report(results: list[Result]) -> None:
    tables.print_table(
        "Stock servers: predicted and measured gain, in % of CPU time",
        ["Server", "Verdict", "Predicted", "Measured", "Kernel's work on memory", "Data made huge",
         "Page tables by pgbpf, MiB", "On base pages", "On huge pages"],
        [result.row() for result in results])
    judge("Cases", str(len(results)), "10", len(results) >= 10)
    judge_cases("Right verdicts, where the gain is over 5% or under 1%",
                {result.name: (result.service["verdict"] == "promote") == (result.gain > 5)
                 for result in results if not 1 <= result.gain <= 5}, 100)
    judge_cases("Gains in the predicted range",
                {result.name: result.is_in_range() for result in results}, 80)
    turns.judge_widths([result.service["gain_percent"] for result in results
                        if result.service["gain_percent"]])


def main() -> None:
    results, failed = [], []
    with tempfile.TemporaryDirectory(prefix="pgbpf-bench-") as scratch:
        folder = Path(os.environ.get("PGBPF_BENCH_KEEP") or scratch)
        folder.mkdir(parents=True, exist_ok=True)
        names = loads.chosen(CASES)
        pgbpf("doctor", "--calibrate")
        for name in names:
            print(f"measuring {name}", file=sys.stderr)
            figures = folder / f"{name}.json"
            figures.unlink(missing_ok=True)  # they would not belong to the new snapshot
            try:
                figures.write_text(json.dumps(asdict(CASES[name](folder / f"{name}.pgbpf"))))
                results.append(Result.kept(folder, name))
            except Exception:  # the other cases still run
                traceback.print_exc()
                failed.append(name)
    report(results)
    if failed:
        raise RuntimeError(f"not measured: {' '.join(failed)}")


def report_kept() -> None:
    found = [name for name in loads.chosen(CASES) for folder in sys.argv[1:2]
             if Path(folder, f"{name}.json").exists()]
    if not found:
        sys.exit("name a folder that a run with PGBPF_BENCH_KEEP has filled")
    report([Result.kept(Path(sys.argv[1]), name) for name in found])
    print_verdicts()


if __name__ == "__main__":
    report_kept()
