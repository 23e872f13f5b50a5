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
    unnamed: float  # with no type, and no reason for that but that naming did not get to them


def percent_with(report: Any, key: str) -> float:
    known = sum(row["samples"] for row in report["rows"] if row[key])
    return float(100 * known / max(report["samples"], 1))


def shares_in(*snapshots: Path) -> Shares:
    report = measure(PGBPF, "report", *snapshots, "--sort", "page_size,type,type_miss", "--format",
                     "json").json
    unnamed = sum(row["samples"] for row in report["rows"]
                  if not row["type"] and row["type_miss"] in (None, "unread"))
    return Shares(100 * report["stats"]["in_bpf"] / max(report["stats"]["taken"], 1),
                  percent_with(report, "page_size"), percent_with(report, "type"),
                  100 * unnamed / max(report["samples"], 1))
