"""C++ classes by their run-time type information, in programs with no symbols."""
import shutil

import pytest

from harness import pgbpf_json, running, samples, workload
from planted_classes import SECRET, check_no_secret, check_shares, record

SAVINGS = "(anonymous namespace)::Savings"
# By the name of the mapping. Savings is reached through its second base.
PLANTED = {"accounts": {("bank::Account", 16)}, "savings": {(SAVINGS, 32)},
           "replaced": {("bank::Loan<1>", 16), ("bank::Loan<2>", 24)}}


def planted(compiler, *flags, arguments=()):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    return running(workload("planted.cc", *flags, compiler=compiler), *arguments)


def loads_in(rows, name):
    return [row for row in rows if row["op"] == "load" and name in (row["mapping"] or "")]


def record_planted(path, process, names=PLANTED):
    return record(path, process,
                  enough=lambda rows: all(samples(loads_in(rows, name)) >= 200 for name in names))


def check_planted(rows):
    for name, places in PLANTED.items():
        check_shares(loads_in(rows, name), lambda row: (row["object"], row["offset"]) in places)


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-pie"), ("clang++", "-no-pie"), ("g++", "-static")])
def test_a_stripped_program_has_its_classes(compiler, flags, tmp_path):
    with planted(compiler, "-s", flags) as process:
        rows = record_planted(tmp_path / "run.pgbpf", process)
    check_planted(rows)
    assert {(row["type"] == row["object"], row["type_from"]) for row in rows if row["object"]} == {
        (True, "object")}


def test_without_rtti_there_is_no_class(tmp_path):
    with planted("g++", "-s", "-fno-rtti") as process:
        rows = record_planted(tmp_path / "run.pgbpf", process)
    assert {row["object"] for name in PLANTED for row in loads_in(rows, name)} == {None}


@pytest.mark.sanitized
def test_what_only_looks_like_a_vtable_names_nothing_and_costs_nothing(tmp_path):
    path = tmp_path / "run.pgbpf"
    with planted("g++", "-s", "-pie", arguments=[SECRET]) as process:
        rows = record_planted(path, process, [*PLANTED, "fakes"])
    check_planted(rows)
    assert {row["object"] for row in loads_in(rows, "fakes")} == {None}
    check_no_secret(path)


def test_a_process_that_is_first_sampled_in_its_exec_has_classes():
    """At this rate most are, and the kernel has then not yet placed their heap."""
    count, program = 8, workload("vtables.c", "-g0")
    for seconds in 2.5, 8, 24:  # a busy machine gives them less time
        script = f'for i in $(seq {count}); do timeout {seconds} "$0" >/dev/null & done; wait'
        rows = pgbpf_json("record", "--source", "timer", "-F", 8000, "-s", "pid,object", "--where",
                          "object=Apple", "--", "sh", "-c", script, program)["rows"]
        if len(rows) == count:
            break
    assert len(rows) == count
