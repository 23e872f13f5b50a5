"""JavaScript's constructors, properties and functions, read from a Node that was given no help."""
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import WORKLOADS, pgbpf_json, running, samples
from planted_classes import (QUICK_DRAINS, SECRET, check_no_secret, check_shares, overwrite,
                             programs, record, warnings_of)

pytestmark = pytest.mark.parametrize("node", programs("PGBPF_NODES", "node"))
PLANTED = {"hotAccount": ("Account", "balance"), "hotLoan": ("Loan", "debt"),
           "hotLiteral": ("Object", "weight"), "hotDoubles": ("v8::FixedDoubleArray", None)}
# Each also walks an array.
ARRAY = {("Array", "(map)"), ("Array", "(elements)"), ("Array", "length"),
         *(("v8::FixedArray", field) for field in (None, "(map)", "length"))}


def planted(node, *arguments, flags=()):
    if not shutil.which(node):
        pytest.skip(f"{node} is not installed")
    return running(node, "--expose-gc", *flags, WORKLOADS / "planted.js", *arguments)


def in_heap(rows, symbol):
    return [row for row in rows if (row["symbol"], row["mapping"]) == (symbol, "[anon]")]


def has_all_planted(rows):
    return all(samples(in_heap(rows, symbol)) >= 100 for symbol in PLANTED)


def is_planted(row):
    kind, field = PLANTED[row["symbol"]]
    return (row["object"], row["field"]) in {(kind, field), (kind, "(map)"), *ARRAY}


def check_planted(rows):
    check_shares([row for symbol in PLANTED for row in in_heap(rows, symbol)], is_planted)
    for symbol, (kind, field) in PLANTED.items():
        assert samples(in_heap(rows, symbol), type=kind, field=field, type_from="object"), rows


def test_planted_properties_and_functions_are_named(node, tmp_path):
    path = tmp_path / "run.pgbpf"
    with planted(node, "properties") as process:
        rows = record(path, process, enough=has_all_planted)
    check_planted(rows)
    assert samples(rows, dso="[jit]", symbol=None) < 0.05 * samples(rows, dso="[jit]")
    [loan] = pgbpf_json("type", "Loan", path)["types"]
    assert [(field["field"], field["offset"]) for field in loan["fields"]][-3:] == [
        ("balance", 104), ("#spare", 112), ("debt", 120)]


def test_properties_are_named_while_objects_move(node, tmp_path):
    log = tmp_path / "rounds"
    with planted(node, "moving", log, flags=["--compact-on-every-full-gc"]) as process:
        def enough(rows):
            return has_all_planted(rows) and log.stat().st_size >= 3

        check_planted(record(tmp_path / "run.pgbpf", process, enough=enough, options=QUICK_DRAINS))


def test_a_class_is_not_taken_for_one_that_had_its_address(node, tmp_path):
    def generations(rows):
        return {row["object"] for row in rows if re.fullmatch(r"p\d+", row["field"] or "")}

    def is_right(row):
        number = row["object"].removeprefix("Class")
        return not number.isdigit() or row["field"] in ("(map)", f"p{number}")

    # With these, maps die at once, and new ones often get their addresses.
    flags = "--retain-maps-for-n-gc=0 --no-compilation-cache --single-threaded --no-compact".split()
    with planted(node, "replaced", flags=flags) as process:
        rows = record(tmp_path / "run.pgbpf", process, options=QUICK_DRAINS,
                      enough=lambda rows: len(generations(rows)) >= 3)
    check_shares([row for row in rows
                  if (row["dso"], row["op"], row["mapping"]) == ("[jit]", "load", "[anon]")],
                 is_right)


def test_a_key_is_not_taken_for_a_property(node, tmp_path):
    def enough(rows):
        return all(samples(rows, object=name) >= 10 for name in ("Object", "Table", "Account"))

    path = tmp_path / "run.pgbpf"
    with planted(node, "secrets", SECRET) as process:
        record(path, process, enough=enough)
    check_no_secret(path)
    [table] = pgbpf_json("type", "Table", path)["types"]
    assert "(property 0)" in [field["field"] for field in table["fields"]]


def constants_of(process):
    """Only debuggers read them, so Node outlives any damage."""
    for line in Path(f"/proc/{process.pid}/maps").read_text().splitlines():
        span, _, offset, *_, path = line.split()
        if re.search(r"/(lib)?node[^/]*$", path) and not int(offset, 16):
            listed = subprocess.check_output(["nm", "-D", path], text=True)
            found = re.findall(r"^(\w+) \w v8dbg_(\w+)", listed, re.MULTILINE)
            is_fixed = Path(path).open("rb").read(17)[16] == 2  # ET_EXEC
            bias = 0 if is_fixed else int(span.split("-")[0], 16)
            if found:
                return {name: int(at, 16) + bias for at, name in found}


@pytest.mark.sanitized
def test_damaged_symbols_cost_that_process_its_classes_and_nothing_else(node, tmp_path):
    chance = random.Random(1)
    with planted(node, "properties") as sound, planted(node, "properties") as damaged:
        constants = constants_of(damaged)
        overwrite(damaged, constants["TaggedSize"], "i", 4)
        assert warnings_of(damaged).count("pointer compression") == 1
        for address in constants.values():
            overwrite(damaged, address, "I", chance.getrandbits(32))
        assert warnings_of(damaged).count("damaged symbols") == 1
        rows = record(tmp_path / "run.pgbpf", sound, damaged, enough=has_all_planted)
    check_planted([row for row in rows if row["pid"] == sound.pid])
    own = [row for row in rows if row["pid"] == damaged.pid]
    assert samples(own, object=None) == samples(own) > samples(own, page_size=None)
