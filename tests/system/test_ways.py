"""Stalls that show at a join, at a function's entry, or with no plain address, under the timer."""
import mmap
import os
import sqlite3
from pathlib import Path

import pytest

from harness import pgbpf, pgbpf_json, samples, workload

IS_X86 = os.uname().machine == "x86_64"
HAS_GATHERS = "avx2" in Path("/proc/cpuinfo").read_text().split()
SECONDS, HZ = 0.25, 1999
LOOPS = {
    "load_before_join": dict(type="struct joined", field="value", op="load", address="exact"),
    "compare_and_branch": dict(type="struct compared", field="key", op="load", address="exact"),
    "call_through_table": dict(type="struct hook", field="run", op="load", address="exact"),
    "mask_in_register": dict(type="uint64_t", op="load", address="exact"),
    "prefetch": dict(type="struct awaited", field="value", op="prefetch", address="exact"),
}
if IS_X86:
    LOOPS["move_in"] = dict(type="struct frame", op="load", address="exact")
    LOOPS["move_out"] = dict(type="struct frame", op="store", address="exact")
if HAS_GATHERS:
    LOOPS["gather"] = dict(type="struct gathered", field="value", op="load", address="estimated")


@pytest.fixture(scope="module", params=["gcc", "clang"])
def program(request):
    return workload("ways_in.c", compiler=request.param)


def record(path, program, *loops, options=(), seconds=SECONDS):
    pgbpf("--source", "timer", "--user-only", "-F", HZ, "-q", "-o", path, *options, "--", program,
          seconds, *loops)
    return path


@pytest.fixture(scope="module")
def snapshot(program, tmp_path_factory):
    return record(tmp_path_factory.mktemp("ways") / "run.pgbpf", program, *LOOPS)


@pytest.mark.parametrize("loop", LOOPS)
def test_the_stall_gets_its_data_line_and_page(snapshot, loop):
    rows = pgbpf_json("report", snapshot, "--where", f"symbol={loop}", "-s",
                      "type,field,op,address,srcline,page_size,page_miss")["rows"]
    right = [row for row in rows if samples([row], page_size=mmap.PAGESIZE, **LOOPS[loop])]
    accesses = [row for row in rows if row["op"] != "stack" and row["page_miss"] != "no-access"]
    # Whether a prefetch waits at all is up to the processor.
    assert samples(right) >= (5 if loop == "prefetch" else 0.3 * SECONDS * HZ), rows
    assert samples(right) >= 0.7 * samples(accesses), rows
    assert all(row["srcline"] for row in right)


def test_few_samples_are_left_with_no_way_in_or_address(snapshot):
    rows = pgbpf_json("report", snapshot, "-s", "page_miss")["rows"]
    left = samples(rows, page_miss="branch-target") + samples(rows, page_miss="address-overwritten")
    assert left < 0.02 * samples(rows), rows


def test_such_samples_heat_their_regions(snapshot):
    """Also one whose page was looked up too late, as the process had ended."""
    rows = pgbpf_json("report", snapshot, "-s", "address")["rows"]
    (heat,) = sqlite3.connect(snapshot).execute(
        "SELECT sum(samples) FROM regions WHERE is_code = 0").fetchone()
    assert heat == samples(rows) - samples(rows, address=None)


def test_a_call_through_memory_has_its_callers_stack(program, tmp_path):
    path = record(tmp_path / "run.pgbpf", program, "call_through_table", options=["--stacks"])
    rows = pgbpf_json("report", path, "--where", "field=run", "--where", "op=load", "-s",
                      "symbol,caller")["rows"]
    outer = samples(rows, caller="main") + samples(rows, caller="run")
    assert samples(rows, symbol="call_through_table") == samples(rows)
    assert outer >= 0.9 * samples(rows) > 50, rows


@pytest.mark.parametrize("jumper", ["jump_through_table", "jump_after_branch"])
def test_an_indirect_tail_call_keeps_its_stall(program, tmp_path, jumper):
    path = record(tmp_path / "run.pgbpf", program, f"call_{jumper}")
    rows = pgbpf_json("report", path, "-s",
                      "symbol,caller,type,field,op,page_size,page_miss")["rows"]
    # Elsewhere the jump takes a register, as an interpreter's does, so it shows no lack of a frame.
    caller = dict(caller=f"call_{jumper}") if IS_X86 else {}
    assert samples(rows, symbol=jumper, type="struct hook", field="run", op="load",
                   page_size=mmap.PAGESIZE, **caller) >= 0.3 * SECONDS * HZ, rows
    assert samples(rows, page_miss="branch-target") < 0.05 * samples(rows), rows


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_a_line_is_seen_to_be_contended_at_a_join(program, tmp_path):
    path = record(tmp_path / "run.pgbpf", program, "count", seconds=0.8)
    line = pgbpf_json("c2c", path)["lines"][0]
    assert line["sharing"] == "false-sharing"
    assert [field["field"] for field in line["fields"]] == ["hits", "misses"]
