"""CPU time and memory from the start to a typed report, beside the newest perf.

The kernel's work at each sample is charged to the sampled program, and counts for neither tool:
not perf's writing of the record, nor pgbpf's time in BPF. The latter is shown apart.
"""
import re
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tools.bench.support import bpf, loads, perf
from tools.bench.support.meter import PGBPF, ROUNDS, Usage, measure
from tools.bench.support.shares import percent_with
from tools.bench.support.tables import print_table, spread
from tools.bench.support.targets import judge

SECONDS, HZ = 10, 4000
WARMING_RUNS = 3
# Of the programs with DWARF, a busy type that no library has.
OWN_TYPES = {"redis": "client", "sqlite": "PgHdr1", "lua": "TValue", "leveldb": "FileMetaData",
             "python": "pool_header"}


@dataclass
class Round:
    perf_record: Usage
    perf_report: Usage
    cold: Usage
    cached: Usage

    @property
    def perf_seconds(self) -> float:
        return self.perf_record.cpu_seconds + self.perf_report.cpu_seconds

    @property
    def perf_mib(self) -> float:
        return max(self.perf_record.peak_mib, self.perf_report.peak_mib)


def typed_by_perf(report: Usage) -> float:
    """In percent. Its types in brackets stand for a stack operation, a canary or an unknown."""
    return sum(map(float, re.findall(r"^ +([\d.]+)% +[^ (]", report.output, re.M)))


def check_types(tool: str, name: str, report: Usage) -> None:
    if name in OWN_TYPES and not re.search(rf"\b{OWN_TYPES[name]}\b", report.output):
        raise RuntimeError(f"{tool} did not find the DWARF of {name}")


def with_pgbpf(name: str, cache: Path) -> Usage:
    """The load stops with the sampling, so that both tools report on a quiet machine."""
    with loads.running(name, SECONDS * 1.5) as load, load.paused_after(SECONDS + 0.1), \
            bpf.statistics_enabled():
        usage = measure(PGBPF, "--source", "timer", "-F", HZ, "-d", SECONDS, "-p", load.pids,
                        "--sort", "type,field,page_size", "--format", "json", cache=cache)
    check_types("pgbpf", name, usage)
    return usage


def with_perf(name: str, data: Path) -> tuple[Usage, Usage]:
    with loads.running(name, SECONDS * 1.5) as load:
        record = measure(perf.executable(), "record", "-e", "cpu-clock", "-F", HZ, "-o", data,
                         "--no-buildid-cache", "-p", load.pids, "--", "sleep", SECONDS)
    # A copy of a binary in ~/.debug would be read in its place, far from its debug file.
    report = measure(perf.executable(), "--buildid-dir", data.with_name("no-builds"), "report",
                     "-i", data, "-s", "type,typeoff", "--stdio")
    check_types("perf", name, report)
    return record, report


def all_rounds(name: str) -> list[Round]:
    """The first round's run with no cache is also the first that warms one."""
    with tempfile.TemporaryDirectory() as scratch:
        caches = [Path(scratch, f"cache{serial}") for serial in range(ROUNDS)]
        cold = [(*with_perf(name, Path(scratch, "perf.data")), with_pgbpf(name, cache))
                for cache in caches]
        for _ in range(WARMING_RUNS - 1):
            with_pgbpf(name, caches[0])
        return [Round(*runs, with_pgbpf(name, caches[0])) for runs in cold]


def times_less(rounds: list[Round], run: str) -> list[float]:
    return [one.perf_seconds / getattr(one, run).cpu_seconds for one in rounds]


def cost_row(name: str, rounds: list[Round]) -> list[str]:
    return [name, spread([one.perf_seconds for one in rounds], 1),
            spread([one.cold.cpu_seconds for one in rounds]), spread(times_less(rounds, "cold"), 0),
            spread([one.cached.cpu_seconds for one in rounds]),
            spread(times_less(rounds, "cached"), 0), spread([one.perf_mib for one in rounds], 0),
            spread([one.cold.peak_mib for one in rounds], 0)]


def shares_row(name: str, rounds: list[Round]) -> list[str]:
    return [name, spread([one.cold.bpf_seconds for one in rounds]),
            *(spread([percent_with(one.cold.json, key) for one in rounds], 0)
              for key in ("page_size", "type")),
            spread([typed_by_perf(one.perf_report) for one in rounds], 0)]


def judge_all(results: dict[str, list[Round]]) -> None:
    for run, title, target in ("cold", "Times less CPU", 10), ("cached", "The same, cached", 30):
        ratios = {name: statistics.median(times_less(rounds, run))
                  for name, rounds in results.items()}
        judged = {"geometric mean": statistics.geometric_mean(ratios.values()),
                  **{name: ratios[name] for name in ratios if name in loads.LARGE}}
        for what, ratio in judged.items():
            judge(f"{title}: {what}", f"{ratio:.1f}", str(target), ratio >= target)
    memory = max(statistics.median(one.cold.peak_mib / one.perf_mib for one in rounds)
                 for rounds in results.values())
    judge("Peak memory over perf's, worst program", f"{memory:.2f}", "1", memory <= 1)


def main() -> None:
    results: dict[str, list[Round]] = {}
    print_table(
        f"A typed report of {SECONDS} s at {HZ} Hz: median (least-greatest) of {ROUNDS}",
        ["Program", "perf, CPU s", "pgbpf, CPU s", "Times less", "Cached, CPU s", "Times less",
         "perf, MiB", "pgbpf, MiB"],
        (cost_row(name, results.setdefault(name, all_rounds(name)))
         for name in loads.chosen(loads.SMALL + loads.LARGE)))
    print_table("The runs with no cache, in % of all samples",
                ["Program", "Time in BPF, s", "With a page size", "With a type",
                 "perf, with a type"], (shares_row(*one) for one in results.items()))
    judge_all(results)
