"""What programs may rely on, as the pgbpf under test gives it.

To add what a new release promises to tests/fixtures/released, run this with that release's build:
    PYTHONPATH=. /usr/bin/python3 tests/system/released.py
It changes nothing that is there already. Name a new command in outputs.json with null as its
output, and give by hand the type of what was only seen as null.
"""
import contextlib
import json
import os
import re
import sqlite3
import tempfile
from pathlib import Path

from deployment import OPENER, agent, eventually, ledger
from harness import KIB, ROOT, pgbpf, pgbpf_json, running, workload
from huge_pages import record

FIXTURES = ROOT / "tests" / "fixtures"
RELEASED = FIXTURES / "released"
JSON_TYPES = {type(None): "null", bool: "boolean", int: "integer", float: "real", str: "string",
              list: "array", dict: "object"}


def output_of_saved(command):
    """Its inputs are named from tests/fixtures. JSON is parsed, and the rest is split in lines."""
    text = pgbpf(*command.split(), cwd=FIXTURES).stdout
    return json.loads(text) if "--format json" in command else text.splitlines()


def members(value, path):
    """The path and the type of each part of a JSON value."""
    yield path, JSON_TYPES[type(value)]
    if isinstance(value, dict):
        for name, member in value.items():
            yield from members(member, f"{path}.{name}")
    elif isinstance(value, list):
        for item in value:
            yield from members(item, f"{path}[]")


def recording(scratch):
    with ledger() as target:
        record(target, scratch / "run.pgbpf", "--source", "timer", "-g", "--phys", "--samples",
               scratch / "samples")
        yield from members(pgbpf_json("record", "-p", target.pid, "-d", 0.5), "record")
    for line in (scratch / "samples").read_text().splitlines():
        yield from members(json.loads(line), "samples")
    with contextlib.closing(sqlite3.connect(scratch / "run.pgbpf")) as database:
        for view, in database.execute("SELECT name FROM sqlite_master WHERE type = 'view'"):
            for _, column, *_ in database.execute(f"PRAGMA table_info({view})"):
                yield f"sql {view}.{column}", "null"
                for kind, in database.execute(f'SELECT DISTINCT typeof("{column}") FROM {view}'):
                    yield f"sql {view}.{column}", kind


def doctor(scratch):
    report = pgbpf_json("doctor")
    yield from members(report, "doctor")
    yield from ((f"check {check['name']}", "made") for check in report["checks"])


def huge_pages(scratch):
    env = {**os.environ, "XDG_CACHE_HOME": str(scratch)}
    yield from members(pgbpf_json("doctor", "--calibrate", "--memory", "128M", env=env),
                       "calibrate")
    with running(workload("heat.c"), "gather", 256 * KIB, 0, 256 * KIB) as target:
        snapshot = record(target, scratch / "heat.pgbpf")
        yield from members(pgbpf_json("promote", snapshot, "--budget", "4M", "--yes"), "promote")
    with running(workload("heat.c"), "gather", 256 * KIB, 0, 4 * KIB, "huge") as target:
        yield from members(pgbpf_json("advise", record(target, scratch / "idle.pgbpf"))["advice"],
                           "demotion")


def metrics_of(text):
    yield from re.findall(r"^# TYPE (\S+) (\w+)$", text, re.M)
    for name, labels in re.findall(r"^(\w+)\{(.*)\}", text, re.M):
        for label in re.findall(r'(\w+)="(?:[^"\\]|\\.)*"', labels):
            yield f"{name}{{{label}}}", "label"


def serving(scratch):
    options = "--interval", "300ms", "--listen", 0, "--output-dir", scratch / "snapshots"
    with ledger() as target, agent(scratch, *options, "-F", 999, "-p", target.pid) as it:
        eventually(lambda: "pgbpf_huge_page_ratio{" in it.metrics())
        yield from metrics_of(it.metrics())
        for route in "/metrics", "/healthz", "/debug/pprof/profile", \
                "/debug/pprof/profile?seconds=1":
            with OPENER.open(it.url + route, timeout=60) as reply:
                yield f"GET {route}", f"{reply.status} {reply.headers.get_content_type()}"
    with running("sh", "-c", "echo; while sleep 0.05; do :; done") as target, \
            agent(scratch, *options, "--source", "faults", "-p", target.pid) as it:
        eventually(lambda: "pgbpf_sampled_faults_total{" in it.metrics())
        yield from metrics_of(it.metrics())


LIVE = {part.__name__: part for part in (recording, doctor, huge_pages, serving)}


def names_of_live(part, scratch):
    """Each name, with what it was seen to be."""
    found = {}
    for name, kind in LIVE[part](scratch):
        found.setdefault(name, set()).add(kind)
    return found


def load(name):
    return json.loads((RELEASED / name).read_text())


def main():
    outputs, names = load("outputs.json"), load("names.json")
    for command, output in outputs.items():
        outputs[command] = output or output_of_saved(command)
    for part in LIVE:
        with tempfile.TemporaryDirectory() as scratch:
            for name, kinds in sorted(names_of_live(part, Path(scratch)).items()):
                [kind] = kinds - {"null"} or {""}
                names.setdefault(part, {}).setdefault(name, kind)
    (RELEASED / "names.json").write_text(json.dumps(names, indent="\t") + "\n")
    (RELEASED / "outputs.json").write_text("{\n" + ",\n".join(
        f"{json.dumps(command)}:\n" + re.sub(r'(?<=[\[,])\{"', '\n{"', json.dumps(
            output, separators=(",", ":"))) for command, output in outputs.items()) + "\n}\n")


if __name__ == "__main__":
    main()
