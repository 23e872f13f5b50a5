"""CPU time and memory from the start to a typed report, beside the newest perf."""
import re
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tools.bench.support import perf, programs
from tools.bench.support.meter import PGBPF, ROUNDS, Usage, measure
from tools.bench.support.tables import print_table, spread
from tools.bench.support.targets import judge

SECONDS, HZ = 10, 4000
WARMING_RUNS = 3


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


def with_pgbpf(name: str, cache: Path) -> Usage:
    """The load stops with the sampling, so that both tools report on a quiet machine."""
    with programs.running(name, SECONDS * 1.5) as load, load.paused_after(SECONDS + 0.1):
        usage = measure(PGBPF, "--source", "timer", "-F", HZ, "-d", SECONDS, "-p", load.pid,
                        "--sort", "type,field", "--format", "json", cache=cache)
    if not any(row["type"] for row in usage.json["rows"]):
        raise RuntimeError(f"pgbpf typed nothing in {name}")
    return usage


def one_round(name: str, warm_cache: Path) -> Round:
    with tempfile.TemporaryDirectory() as scratch:
        data, cache = Path(scratch, "perf.data"), Path(scratch, "cache")
        with programs.running(name, SECONDS * 1.5) as load:
            record = measure(perf.executable(), "record", "-e", "cpu-clock", "-F", HZ, "-o", data,
                             "--no-buildid-cache", "-p", load.pid, "--", "sleep", SECONDS)
        report = measure(perf.executable(), "report", "-i", data, "-s", "type,typeoff", "--stdio")
        if re.search(r"100.00% +\(unknown\)", report.output):
            raise RuntimeError(f"perf typed nothing in {name}")
        return Round(record, report, with_pgbpf(name, cache), with_pgbpf(name, warm_cache))


def all_rounds(name: str) -> list[Round]:
    with tempfile.TemporaryDirectory() as warm_cache:
        for _ in range(WARMING_RUNS):
            with_pgbpf(name, Path(warm_cache))
        return [one_round(name, Path(warm_cache)) for _ in range(ROUNDS)]


def main() -> None:
    results = {name: all_rounds(name) for name in programs.NAMES}
    cold = {name: [one.perf_seconds / one.cold.cpu_seconds for one in rounds]
            for name, rounds in results.items()}
    cached = {name: [one.perf_seconds / one.cached.cpu_seconds for one in rounds]
              for name, rounds in results.items()}
    print_table(
        f"A typed report of {SECONDS} s at {HZ} Hz: median (least-greatest) of {ROUNDS}",
        ["Program", "perf, CPU s", "pgbpf, CPU s", "Times less", "Cached, CPU s", "Times less",
         "perf, MiB", "pgbpf, MiB"],
        ([name, spread([one.perf_seconds for one in rounds], 1),
          spread([one.cold.cpu_seconds for one in rounds]), spread(cold[name], 0),
          spread([one.cached.cpu_seconds for one in rounds]), spread(cached[name], 0),
          spread([one.perf_mib for one in rounds], 0),
          spread([one.cold.peak_mib for one in rounds], 0)] for name, rounds in results.items()))
    cold_medians = [statistics.median(ratios) for ratios in cold.values()]
    cold_mean = statistics.geometric_mean(cold_medians)
    cached_mean = statistics.geometric_mean(map(statistics.median, cached.values()))
    memory = max(statistics.median(one.cold.peak_mib / one.perf_mib for one in rounds)
                 for rounds in results.values())
    judge("Times less CPU, geometric mean", f"{cold_mean:.1f}", "10", cold_mean >= 10)
    judge("Times less CPU, worst program", f"{min(cold_medians):.1f}", "5", min(cold_medians) >= 5)
    judge("Times less CPU, cached, geometric mean", f"{cached_mean:.1f}", "30", cached_mean >= 30)
    judge("Peak memory over perf's, worst program", f"{memory:.2f}", "1", memory <= 1)
