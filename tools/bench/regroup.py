"""How much of the best layout's gain comes of following `pgbpf type`, applied to the letter."""
import os
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tools.bench.support.meter import PGBPF, measure
from tools.bench.support.tables import print_table, spread
from tools.bench.support.targets import judge

ROUNDS = int(os.environ.get("PGBPF_BENCH_ROUNDS", 3))
SOURCE = Path(__file__).parent / "support" / "regroup.c"
HOT_PERCENT = 3


def declared(sizes: dict[str, int], first: Sequence[str]) -> str:
    """The members, with these at the front. All are longs, or arrays of them."""
    return "long " + ", ".join(name.replace("[]", f"[{sizes[name] // 8}]")
                               for name in dict.fromkeys([*first, *sizes]))


def build(compiler: str, program: Path, *flags: str) -> None:
    subprocess.run([compiler, "-O2", "-g", "-D_GNU_SOURCE", *flags, SOURCE, "-o", program],
                   check=True)


def gains(program: Path) -> list[float]:
    """In percent, of the three other orders: medians over the turns of one run."""
    turns = [list(map(float, line.split()))
             for line in subprocess.check_output([program], text=True).splitlines()]
    return [statistics.median(100 * (1 - turn[order] / turn[0]) for turn in turns)
            for order in (1, 2, 3)]


def row(compiler: str, program: Path) -> list[str]:
    snapshot = program.with_suffix(".pgbpf")
    build(compiler, program)
    measure(PGBPF, "-q", "--source", "timer", "-o", snapshot, "--", program, "original")
    [layout] = measure(PGBPF, "type", "original", snapshot, "--format", "json").json["types"]
    advised = layout["regroup"]["fields"] if layout["regroup"] else []
    sampled = [field["field"] for field in layout["fields"] if field["percent"] >= HOT_PERCENT]
    sizes = {field["field"]: field["size"] for field in layout["fields"]}
    build(compiler, program, f"-DSAMPLED={declared(sizes, sampled)}",
          f"-DADVISED={declared(sizes, advised)}")
    runs = [gains(program) for _ in range(ROUNDS)]
    shares = [100 * of_advice / of_best for _, of_advice, of_best in runs]
    judge(f"Share of the best layout's gain, {compiler}", spread(shares, 0) + "%", "at least 80%",
          statistics.median(shares) >= 80)
    return [compiler, ", ".join(advised), *(spread(order, 1) for order in zip(*runs)),
            spread(shares, 0)]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print_table("Time saved by moving fields to the front, in percent",
                    ["Compiler", "Advised", "Those with 3% of the samples", "The advised",
                     "The best order", "Advised, of the best"],
                    (row(compiler, Path(scratch, compiler)) for compiler in ("gcc", "clang")))
