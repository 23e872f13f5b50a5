"""Java's classes, fields and methods, read from a running JVM that was given no help."""
import os
import random
import re
import struct
import subprocess
from pathlib import Path

import pytest

from harness import WORKLOADS, needs_thp, pgbpf, pgbpf_json, samples
from jvms import command, java, modes

HEAP, CARDS = "[java heap]", "[card table]"
KEYS = "pid,dso,symbol,address,mapping,type,field,object,type_from,page_size"
LOAN, SAVINGS, LAMBDA = "Planted$Loan", "Planted$Savings", "Planted$$Lambda"
# The fields that each method reads, beside headers and the elements and lengths of its array.
PLANTED = {
    "Planted.hotInstance": ({(LOAN, "debt")}, "Planted$Loan[]"),
    "Planted.hotInherited": ({(LOAN, "balance"), (SAVINGS, "balance")}, "Planted$Account[]"),
    "Planted.hotArray": ({("long[]", None)}, "long[]"),
    "Planted.hotElements": ({(f"{LOAN}[]", None)}, f"{LOAN}[]"),
    "Planted.hotStatic": ({("static Planted$Totals", "visits")}, None),
    "Planted.hotLambda": ({(LAMBDA, "arg$1")}, "java.util.function.LongSupplier[]"),
}


def record(path, *processes, enough, options=()):
    """Returns the rows, once there are enough."""
    for seconds in 1.5, 4, 16:  # a busy machine gives it less time
        pgbpf("-q", "--source", "timer", "-F", 4000, "-d", seconds, "--user-only", "-o", path, "-p",
              ",".join(str(process.pid) for process in processes), *options)
        rows = pgbpf_json("report", path, "-s", KEYS)["rows"]
        if enough(rows):
            return rows
    pytest.fail(f"too few samples, or too few with a class, in {rows[:20]}")


def in_heap(rows, symbol):
    return [row for row in rows
            if (row["symbol"], row["address"], row["mapping"]) == (symbol, "exact", HEAP)]


def is_mostly_named(rows):
    """A run's first moments have no classes, and on a busy machine those are a longer part."""
    return samples(rows, type=None) <= 0.1 * samples(rows)


def has_all_planted(rows):
    return all(samples(own) >= 40 and is_mostly_named(own)
               for own in (in_heap(rows, symbol) for symbol in PLANTED))


def is_right(row):
    fields, array = PLANTED[row["symbol"]]
    if row["mapping"] not in (HEAP, None) or row["address"] != "exact":
        return False
    if row["field"] in ("(mark)", "(class)"):
        return row["type"] in {array, *(name for name, _ in fields)}
    return (row["type"], row["field"]) in {*fields, (array, None), (array, "length")}


def check_planted(rows):
    typed = [row for row in rows if row["symbol"] in PLANTED and row["type"]]
    wrong = [row for row in typed if not is_right(row)]
    assert samples(wrong) < 0.005 * samples(typed), wrong
    assert {(row["type_from"], row["object"] == row["type"]) for row in typed} == {("object", True)}
    for symbol in PLANTED:
        own = in_heap(rows, symbol)
        assert samples(filter(is_right, own)) >= 0.9 * samples(own), own


@pytest.fixture(scope="module", params=modes("g1", "parallel-wide", "z"))
def planted(request, tmp_path_factory):
    with java(request.param, "Planted", "fields") as process:
        process.mode = request.param[1]
        process.has_cards = process.mode.startswith(("g1", "parallel", "serial"))
        process.snapshot = tmp_path_factory.mktemp("planted") / "run.pgbpf"
        process.rows = record(process.snapshot, process, enough=lambda rows: (
            has_all_planted(rows) and (not process.has_cards or samples(rows, mapping=CARDS))))
        assert not Path(f"/tmp/perf-{process.pid}.map").exists()
    return process


def test_planted_fields_are_named(planted):
    check_planted(planted.rows)


def test_one_instruction_has_the_class_of_each_object(planted):
    own = in_heap(planted.rows, "Planted.hotInherited")
    assert min(samples(own, type=LOAN), samples(own, type=SAVINGS)) > 0.03 * samples(own)


def test_layouts_are_the_jvms_own(planted):
    told = {}
    for entry in planted.ready.strip().split(","):
        owner, field, kind, offset = entry.split(":")
        told.setdefault(owner, {})[field] = kind, int(offset)
    for name in LOAN, SAVINGS, "static Planted$Totals", "long[]", "Planted$Loan[]":
        matches = pgbpf_json("type", name, planted.snapshot, "--all")["types"]
        [layout] = [layout for layout in matches if layout["type"] == name]
        fields = {field["field"]: (field["type"], field["offset"]) for field in layout["fields"]}
        assert fields["(mark)"][1] == 0 and ("(class)" in fields) != ("compact" in planted.mode)
        if name.endswith("[]"):
            assert layout["size"] == told[name]["[]"][1] >= fields["length"][1] + 4
            assert fields["(elements)"][1] == layout["size"] or name != "long[]"
        else:
            assert {name: at for name, at in fields.items() if name[0] != "("} == told[name]
        ends = sorted((field["offset"], field["offset"] + (field["size"] or 0))
                      for field in layout["fields"])
        assert all(end <= start for (_, end), (start, _) in zip(ends, ends[1:]))


def test_compiled_code_is_named(planted):
    compiled = [row for row in planted.rows if row["dso"] == "[jit]"]
    assert samples(compiled, symbol=None) < 0.01 * samples(compiled)


def line_of(mark):
    lines = (WORKLOADS / "Planted.java").read_text().splitlines()
    return next(f"Planted.java:{number}" for number, line in enumerate(lines, 1) if mark in line)


def test_an_inlined_access_has_its_own_frames_and_line(planted):
    snapshot = planted.snapshot
    wanted = "--where", "symbol=Planted.hotOuter", "--where", "field=balance"
    rows = pgbpf_json("report", snapshot, *wanted, "-s", "srcline")["rows"]
    assert samples(rows, srcline=line_of("inner's line")) > 0.9 * samples(rows), rows
    stacks = pgbpf("report", snapshot, *wanted, "--format", "folded").stdout.splitlines()
    heaviest = max(stacks, key=lambda stack: int(stack.split()[-1]))
    assert re.search(r"Planted.hotOuter;Planted.middle[^;]*;Planted.inner[^;]*;", heaviest)


@pytest.mark.parametrize("jvm", modes("g1", all_on_chosen=False))
def test_a_jvm_that_starts_during_the_run_is_read(jvm):
    for seconds in 2, 8, 32:
        rows = pgbpf_json("record", "--source", "timer", "-F", 4000, "-s", KEYS, "--", "sh", "-c",
                          f'timeout {seconds} "$@" >/dev/null; true', "sh", *command(*jvm),
                          "Planted", "fields")["rows"]
        if has_all_planted(rows):
            break
    assert has_all_planted(rows)
    check_planted(rows)


def test_the_card_table_is_named_where_there_is_one(planted):
    cards = [row for row in planted.rows if row["mapping"] == CARDS]
    assert bool(cards) == planted.has_cards
    assert not any(row["symbol"] in PLANTED for row in cards)  # none of those stores a reference
    assert samples(cards, type=None) == samples(cards)


@pytest.mark.parametrize("jvm", modes("g1"))
def test_fields_are_named_while_objects_move(jvm, tmp_path):
    log = tmp_path / "gc.log"
    with java(jvm, f"-Xlog:gc:file={log}", "Planted", "moving") as process:
        def collections():
            return log.read_text().count("System.gc()")

        before = collections()
        check_planted(record(tmp_path / "run.pgbpf", process,
                             enough=lambda rows: has_all_planted(rows)
                             and collections() >= before + 4))


def compiled_accesses(rows):
    return [row for row in rows
            if (row["dso"], row["address"], row["mapping"]) == ("[jit]", "exact", HEAP)]


def generations(rows):
    return {row["type"] for row in rows if (row["type"] or "").startswith("Generation_")}


@pytest.mark.parametrize("life_ms, drain, least_named", [(500, "50ms", 0.9), (60, "500ms", 0)],
                         ids=["named-in-time", "gone-before-it-is-named"])
@pytest.mark.parametrize("jvm", modes("g1"))
def test_a_class_is_not_taken_for_one_that_had_its_address(jvm, life_ms, drain, least_named,
                                                           tmp_path):
    with java(jvm, "Unloading", life_ms) as process:
        if process.ready.strip() == "kept":
            pytest.skip("this collector unloads no classes")
        rows = record(tmp_path / "run.pgbpf", process, options=("--drain-interval", drain),
                      enough=lambda rows: len(generations(rows)) >= 3
                      and (not least_named or is_mostly_named(compiled_accesses(rows))))
    own = compiled_accesses(rows)
    counts = [row for row in own if re.fullmatch(r"count\d", row["field"] or "")]
    right = [row for row in counts if re.fullmatch(r"Generation_\d{4}", row["type"])
             and row["field"] == f"count{int(row['type'][-4:]) % 7}"]
    assert samples(counts) - samples(right) < 0.005 * samples(own), counts
    assert samples(right) >= least_named * (samples(counts) + samples(own, type=None)), own


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("jvm", modes("g1", all_on_chosen=False))
def test_c2c_names_java_fields(jvm, tmp_path):
    path = tmp_path / "run.pgbpf"
    with java(jvm, "Planted", "sharing") as process:
        record(path, process, enough=lambda _: pgbpf_json("c2c", path)["lines"])
    line = pgbpf_json("c2c", path)["lines"][0]
    assert line["sharing"] == "false-sharing"
    assert [(field["type"], field["field"], field["code"][0]["symbol"]) for field in line["fields"]
            ] == [("Planted$Counters", "hits", "Planted.hotHits"),
                  ("Planted$Counters", "misses", "Planted.hotMisses")]


@needs_thp
@pytest.mark.parametrize("jvm", modes("g1", all_on_chosen=False))
def test_advice_names_java_classes(jvm, tmp_path):
    path = tmp_path / "run.pgbpf"
    with java(jvm, "Planted", "scattered") as process:
        rows = record(path, process, enough=lambda rows: samples(rows, mapping=HEAP) > 2000)
    if samples(rows, mapping=HEAP, page_size=os.sysconf("SC_PAGESIZE")) < 1000:
        pytest.skip("the heap has huge pages already")
    assert pgbpf_json("advise", path)["advice"][0]["types"][0] == SAVINGS


class Tables:
    """The JVM's table of struct members. Only debuggers read it, so the JVM outlives any damage."""

    def __init__(self, pid, memory):
        mapping = next(line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                       if line.endswith("/libjvm.so"))
        listed = subprocess.check_output(["nm", "-D", mapping[-1]], text=True)
        self.memory = memory
        self.exported = {name: self.word(int(mapping[0].split("-")[0], 16) + int(at, 16))
                         for at, name in re.findall(r"(\w+) \w gHotSpotVMStruct(\w+)", listed)}

    def word(self, address):
        return struct.unpack("Q", os.pread(self.memory.fileno(), 8, address))[0]

    def cells(self, column):
        row = self.exported["s"]
        while self.word(row + self.exported["EntryTypeNameOffset"]):
            yield row + self.exported[f"Entry{column}Offset"]
            row += self.exported["EntryArrayStride"]

    def scribble(self, column, change):
        for cell in list(self.cells(column)):
            os.pwrite(self.memory.fileno(), struct.pack("Q", change(self.word(cell))), cell)


@pytest.mark.sanitized
@pytest.mark.parametrize("jvm", modes("g1", all_on_chosen=False))
def test_damaged_tables_cost_that_process_its_classes_and_nothing_else(jvm, tmp_path):
    chance = random.Random(1)
    with java(jvm, "Planted", "fields") as sound, java(jvm, "Planted", "fields") as damaged, \
            open(f"/proc/{damaged.pid}/mem", "r+b", buffering=0) as memory:
        tables = Tables(damaged.pid, memory)
        for column, change, problem in (
                ("Offset", lambda _: 8 * chance.randrange(40), None),
                ("FieldName", lambda name: name + 1, "does not describe"),
                ("TypeName", lambda _: chance.getrandbits(64), "tables are damaged")):
            tables.scribble(column, change)
            if problem:
                result = pgbpf("--source", "timer", "-d", 0.5, "-p", damaged.pid)
                assert result.stderr.count(problem) == 1, result.stderr
                continue
            rows = record(tmp_path / "run.pgbpf", sound, damaged, enough=has_all_planted)
            check_planted([row for row in rows if row["pid"] == sound.pid])
            own = [row for row in rows if (row["pid"], row["dso"]) == (damaged.pid, "[jit]")]
            assert samples(own, type=None) == samples(own) > samples(own, page_size=None)
        assert damaged.poll() is None
