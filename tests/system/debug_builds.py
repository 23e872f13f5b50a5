"""Builds the two_units workload in the ways that debug info is shipped, and judges its reports."""
import json
import os
import re
import subprocess

from harness import WORKLOADS, pgbpf, samples

SOURCES = WORKLOADS / "two_units.c", WORKLOADS / "two_units_second.c"
PLANTED = {"walk_orders": ("struct order", "next"), "walk_levels": ("struct level", "below")}
KEYS = "--format", "json", "--sort", "dso,symbol,srcline,type,field,type_miss,op"


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True,
                          **options).stdout


def build(folder, *flags, compilers=("gcc", "gcc"), name="app"):
    folder.mkdir(parents=True, exist_ok=True)
    flags = "-O2", "-g", "-D_GNU_SOURCE", *flags
    for compiler, source in zip(compilers, SOURCES):
        run(compiler, *flags, "-c", source, "-o", f"{source.stem}.o", cwd=folder)
    run(compilers[0], *flags, "-Wl,--build-id", *(flag for flag in flags if "-Wl," in flag),
        *(f"{source.stem}.o" for source in SOURCES), "-o", name, cwd=folder)
    return folder / name


def split_debug(program, debug_file, link=False):
    """Moves the symbols and the DWARF of a program to a file of their own."""
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug_file}"] * link), program)
    return debug_file


def inflate(source, target, megabytes):
    """Copies an ELF file, with a compressed debug section that is this large once inflated."""
    filler = target.with_name("filler")
    filler.write_bytes(b"".join(os.urandom(64) + bytes(4032) for _ in range(megabytes << 8)))
    run("objcopy", f"--add-section=.debug_filler={filler}", source, target)
    run("objcopy", "--compress-debug-sections=zstd", target)
    filler.unlink()
    return target


def build_id(program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program))[1]


def by_build_id(root, program):
    identity = build_id(program)
    return root / ".build-id" / identity[:2] / f"{identity[2:]}.debug"


def sections(path):
    """The file offset and the size of each section, by name."""
    listed = re.findall(r"\] (\S+) +\S+ +[0-9a-f]{16} (\w+) (\w+)", run("readelf", "-SW", path))
    return {name: (int(offset, 16), int(size, 16)) for name, offset, size in listed}


def rows_of(result):
    """The rows of the workload's own code."""
    return [row for row in json.loads(result.stdout)["rows"] if row["dso"] == "app"]


def record(program, *options, **more):
    return pgbpf("--source", "timer", "-F", 2000, "--user-only", *KEYS, *options, "--", program,
                 **more)


def report(snapshot, *options, **more):
    return pgbpf("report", snapshot, *KEYS, *options, **more)


def line_of(source, marker):
    lines = source.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if marker in line)


def assert_typed(result):
    """Both loops have their planted field and source line."""
    rows = [{**row, "symbol": (row["symbol"] or "").partition(".")[0]} for row in rows_of(result)]
    lines = (f"two_units.c:{line_of(SOURCES[0], 'the load')}",
             f"two_units_second.c:{line_of(SOURCES[1], '->below')}")
    for (symbol, (kind, field)), line in zip(PLANTED.items(), lines):
        loads = samples(rows, symbol=symbol, op="load")
        assert loads >= 20, rows
        assert samples(rows, symbol=symbol, type=kind, field=field, srcline=line) == loads, rows


def assert_untyped(result, reason="no-debug-info"):
    rows = rows_of(result)
    assert samples(rows, op="load", type_miss=reason) >= 40, rows
    assert samples(rows, type=None) == samples(rows), rows
