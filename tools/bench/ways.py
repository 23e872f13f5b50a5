"""Whether the way into a join, and a rebuilt address, are right: by single steps of real programs.

Every instruction counts alike here, while a timer favours those after a stall. That is the harder
case for `likely`. The entries of functions are not judged, since BPF checks each against the IP.
"""
import json
import subprocess
import time
from collections import Counter

from tools.bench.support import loads, programs
from tools.bench.support.meter import PGBPF
from tools.bench.support.tables import print_table
from tools.bench.support.targets import judge

STEPS, SECONDS = 100_000, 10
SINGLE_STEP = PGBPF.parent / "tools/bench/support/single_step"
CLAIMS = ("exact", "likely", "no-access", "estimated")
UNKNOWNS = ("undecided", "lost")


def step_through(name: str) -> tuple[Counter[str], Counter[str]]:
    """How often each verdict was given, and how often it was wrong."""
    with loads.running(name, SECONDS) as load:
        time.sleep(0.3)  # its libraries are mapped by then
        found = json.loads(subprocess.run([SINGLE_STEP, str(load.pid), str(STEPS)], check=True,
                                          capture_output=True).stdout)
    given = Counter({verdict: found[verdict][0] for verdict in CLAIMS + UNKNOWNS})
    given["steps"] = found["steps"]
    return given, Counter({verdict: found[verdict][1] for verdict in CLAIMS})


def row(name: str, given: Counter[str], wrong: Counter[str]) -> list[str]:
    claims = [f"{100 - 100 * wrong[claim] / given[claim]:.1f}% of {given[claim]:,}"
              if given[claim] else "-" for claim in CLAIMS]
    return [name, f"{given['steps']:,}", *claims, *(f"{given[word]:,}" for word in UNKNOWNS)]


def main() -> None:
    results = {name: step_through(name) for name in loads.chosen(programs.RECIPES)}
    given = sum((result[0] for result in results.values()), Counter[str]())
    wrong = sum((result[1] for result in results.values()), Counter[str]())
    print_table("Scripts against single steps",
                ["Program", "Steps", "`exact` right", "`likely` right", "`no-access` right",
                 "`estimated` in the right 2M", "`branch-target`", "`address-overwritten`"],
                [*(row(name, *result) for name, result in results.items()),
                 row("All", given, wrong)])
    judge("Exact addresses from scripts are right", f"{wrong['exact']} wrong of {given['exact']:,}",
          "none wrong", not wrong["exact"])
