"""Functions that are too large to decode in one piece, as generated code has them."""
import json
import mmap

from debug_builds import line_of
from harness import MIB, WORKLOADS, pgbpf, pgbpf_json, samples, workload

SOURCE = "large_function.c"


def record(fill_bytes, *options):
    result = pgbpf("--source", "timer", "-F", 2000, "--user-only", "--format", "json", "--sort",
                   "symbol,srcline,op,type,field,type_miss,page_size", *options, "--",
                   workload(SOURCE, f"-DFILL={fill_bytes}"))
    rows = json.loads(result.stdout)["rows"]
    return [row for row in rows if row["symbol"] == "walk_far"], result.stderr


def test_each_part_of_a_large_function_has_addresses_and_types(tmp_path):
    rows, errors = record(3 * MIB, "-o", tmp_path / "run.pgbpf")
    for place in "first", "second", "third":
        line = f"{SOURCE}:{line_of(WORKLOADS / SOURCE, f'the {place}')}"
        loads = samples(rows, srcline=line, op="load")
        assert samples(rows, srcline=line, type="struct order", field="next") == loads >= 20, rows
        assert samples(rows, srcline=line, op="load", page_size=mmap.PAGESIZE) >= loads / 2, rows
    assert not samples(rows, type_miss="no-code") and "too large" not in errors
    explained = pgbpf("report", tmp_path / "run.pgbpf", "--explain", "walk_far", "--top", 3,
                      "--where", "op=load").stdout
    assert explained.count("Type: struct order, offset 16, field next") == 3
    function, = pgbpf_json("annotate", "walk_far", tmp_path / "run.pgbpf")["functions"]
    assert function["partial"] and function["samples"] == samples(rows)
    assert sum(insn["samples"] >= 20 and insn["field"] == "next"
               for insn in function["instructions"]) >= 3


def test_a_function_past_the_limit_has_that_reason_and_a_word():
    rows, errors = record(33 * MIB)
    assert samples(rows, type_miss="too-large") == samples(rows) > 100
    assert errors.count("too large to analyse") == 1
