"""How many samples get a type, beside the newest perf, and how many of those are right."""
import collections
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.bench.support import loads, oracle, perf, processes, programs
from tools.bench.support.meter import PGBPF, measure
from tools.bench.support.tables import print_table
from tools.bench.support.targets import judge

SECONDS = 8
HZ = 4000
ORACLE_HZ = 20000  # most of the time then goes to logging allocations
ACCESSES = ("load", "store", "rmw", "prefetch")
# Go has a heap of its own, which the oracle does not see.
WITH_MALLOC = [name for name in programs.RECIPES if name != "gofmt"]
SHUFFLES = 20
SYSTEM_CALLS = Path(__file__).parents[2] / "tests" / "workloads" / "system_calls.c"


def percent(part: int, whole: int) -> float:
    return 100 * part / max(whole, 1)


def against(measure: str, value: float, target: float) -> str:
    judge(measure, f"{value:.1f}%", f"{target}%", value >= target)
    return f"{value:.1f}%"


def may_access(row: dict[str, Any]) -> bool:
    return bool(row["op"] in ACCESSES or row["type_miss"] == "branch-target")


@dataclass
class Coverage:
    """The samples of one executable."""
    rows: list[dict[str, Any]]

    def count(self, *, accesses: bool = False, having: str = "samples") -> int:
        return sum(row["samples"] for row in self.rows
                   if row[having] and (not accesses or may_access(row)))

    @property
    def of_accesses(self) -> float:
        return percent(self.count(having="type"), self.count(accesses=True))

    @property
    def of_all(self) -> float:
        return percent(self.count(having="type"), self.count())

    @property
    def structs_of_all(self) -> float:
        return percent(self.count(having="field"), self.count())

    def lacking_address(self, reason: str) -> str:
        lacking = sum(row["samples"] for row in self.rows if row["page_miss"] == reason)
        return f"{percent(lacking, self.count()):.1f}%"

    def reasons(self) -> str:
        """Why loads and stores have no type, as shares of them all."""
        misses: collections.Counter[str] = collections.Counter()
        for row in self.rows:
            if may_access(row) and row["type_miss"]:
                misses[row["type_miss"]] += row["samples"]
        shares = ((name, percent(count, self.count(accesses=True)))
                  for name, count in misses.most_common())
        return ", ".join(f"{name} {share:.1f}%" for name, share in shares if share >= 0.05)


def coverage_in(snapshot: Path, dso: str) -> Coverage:
    return Coverage(measure(PGBPF, "report", snapshot, "--where", f"dso={dso}", "--sort",
                            "op,type,field,type_miss,page_miss", "--format",
                            "json").json["rows"])


def record(snapshot: Path, pid: int, *more: object, hz: int = HZ) -> None:
    measure(PGBPF, "record", "-q", "--source", "timer", "-F", hz, "-d", SECONDS, "-p", pid, "-o",
            snapshot, *more, cache=snapshot.with_name("cache"))


def perf_of_all(data: Path, pid: int, dso: str) -> float:
    """perf's types in brackets stand for a stack operation, a canary or an unknown."""
    measure(perf.executable(), "record", "-e", "cpu-clock", "-F", HZ, "-o", data, "-p", pid, "--",
            "sleep", SECONDS)
    text = subprocess.check_output(
        [perf.executable(), "report", "-i", data, "-s", "dso,type", "-n", "--stdio", "-q"],
        text=True, stderr=subprocess.DEVNULL)
    rows = re.findall(rf"^ *\S+% +(\d+) +{re.escape(dso)} +(\S)", text, re.M)
    return percent(sum(int(count) for count, start in rows if start != "("),
                   sum(int(count) for count, _ in rows))


def coverage_row(name: str) -> list[str]:
    dso = programs.executable(name).name
    with tempfile.TemporaryDirectory() as scratch:
        with loads.running(name, SECONDS * 1.2) as load:
            record(Path(scratch, "run.pgbpf"), load.pid)
        ours = coverage_in(Path(scratch, "run.pgbpf"), dso)
        with loads.running(name, SECONDS * 1.2) as load:
            theirs = perf_of_all(Path(scratch, "perf.data"), load.pid, dso)
    return [name, f"{ours.count():,}", against(f"{name}: accesses typed", ours.of_accesses, 90),
            against(f"{name}: samples typed", ours.of_all, 55),
            f"{ours.structs_of_all:.1f}%", f"{theirs:.1f}%",
            ours.lacking_address("branch-target"), ours.lacking_address("address-overwritten"),
            ours.reasons()]


def list_wrong(name: str, wrong: Iterable[oracle.Claim]) -> None:
    places = collections.Counter((claim.location, claim.type, claim.offset) for claim in wrong)
    for (location, type_name, offset), count in places.most_common(8):
        print(f"{name}: {count} wrong at {location}: {type_name}+{offset}", file=sys.stderr)


def precision_row(name: str) -> list[str]:
    dso = programs.executable(name).name
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        snapshot, samples = folder / "run.pgbpf", folder / "samples.jsonl"
        with loads.running(name, SECONDS * 1.2, env=oracle.preload(folder)) as load:
            record(snapshot, load.pid, "--samples", samples, hz=ORACLE_HZ)
        ours = coverage_in(snapshot, dso)
        layouts = oracle.read_layouts(snapshot, {row["type"] for row in ours.rows if row["field"]})
        claims = oracle.read_claims(folder, samples, dso, layouts)
    owners = oracle.find_owners(claims, layouts)
    found = oracle.judge(claims, owners, layouts)
    chance = [oracle.judge(oracle.shuffled(claims, seed), owners, layouts)
              for seed in range(SHUFFLES)]
    by_chance = percent(sum(one.right for one in chance), sum(one.checkable for one in chance))
    list_wrong(name, found.wrong)
    return [name, f"{ours.count(having='field'):,}", f"{len(claims):,}", f"{found.checkable:,}",
            str(len({claim.location for claim in claims if claim.site in owners})),
            str(len(found.wrong)),
            against(f"{name}: right", percent(found.right, found.checkable), 99.5)
            if found.checkable else "-",
            f"{by_chance:.1f}%"]


def kernel_row() -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        program, snapshot = Path(scratch, "system_calls"), Path(scratch, "run.pgbpf")
        subprocess.run(["gcc", "-O2", SYSTEM_CALLS, "-o", program], check=True)
        with processes.spawned(program) as load:
            record(snapshot, load.pid)
        ours = coverage_in(snapshot, "[kernel]")
    return [f"{ours.count():,}", against("kernel: accesses typed", ours.of_accesses, 60),
            f"{ours.of_all:.1f}%", f"{ours.structs_of_all:.1f}%", ours.reasons()]


def main() -> None:
    print_table("Samples with a type, in each program's own executable",
                ["Program", "Samples", "Of loads and stores", "Of all samples", "With a field",
                 "perf, of all", "At a branch target", "Address overwritten",
                 "Loads and stores with no type"],
                map(coverage_row, loads.chosen(programs.RECIPES)))
    print_table("Struct types, judged by the heap blocks that their samples fell in",
                ["Program", "With a field", "In a block", "Checkable", "Locations", "Wrong",
                 "Right", "Right with shuffled labels"],
                map(precision_row, loads.chosen(WITH_MALLOC)))
    print_table("The kernel under system calls",
                ["Samples", "Of loads and stores", "Of all samples", "With a field",
                 "Loads and stores with no type"], [kernel_row()])
