"""How much a profile knows of its samples."""
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.bench.support.meter import PGBPF, measure


@dataclass
class Shares:
    """In percent of all samples, so that an instruction that was not decoded counts against it."""
    in_bpf: float
    sized: float
    typed: float
    decoded: float


def percent_with(report: Any, key: str) -> float:
    known = sum(row["samples"] for row in report["rows"] if row[key])
    return float(100 * known / max(report["samples"], 1))


def shares_in(*snapshots: Path) -> Shares:
    report = measure(PGBPF, "report", *snapshots, "--sort", "op,page_size,type", "--format",
                     "json").json
    return Shares(100 * report["stats"]["in_bpf"] / max(report["stats"]["taken"], 1),
                  *(percent_with(report, key) for key in ("page_size", "type", "op")))
