"""Python's classes and slots, read from a running CPython."""
import re
import sys

import pytest

from harness import WORKLOADS, pgbpf_json, running, samples
from planted_classes import (QUICK_DRAINS, SECRET, check_no_secret, check_shares, overwrite,
                             programs, record, warnings_of)

pytestmark = pytest.mark.parametrize("python", programs("PGBPF_PYTHONS", sys.executable))
LOAN = "__main__.Loan"
# What the interpreter itself uses in such a loop. A class is an object too.
INTERPRETERS = {"abc.ABCMeta", "builtin_function_or_method", "code", "dict", "float", "frame",
                "function", "int", "member_descriptor", "module", "range", "range_iterator", "str",
                "tuple", "type"}
READING = "_PyEval_EvalFrameDefault", "PyMember_GetOne"


def planted(python, *arguments):
    return running(python, WORKLOADS / "planted.py", *arguments)


def in_arenas(rows):
    return [row for row in rows if row["mapping"] == "[anon]"]


def has_enough(rows):
    return samples(in_arenas(rows)) > 600


def uses_only(row, slot):
    """With debug info, the C type stays the type."""
    return row["type_from"] == "dwarf" or row["field"] == slot or row["field"].startswith("ob_")


def check_planted(rows):
    own = [row for row in in_arenas(rows) if row["object"] not in INTERPRETERS]
    assert samples(own) > 0.7 * samples(in_arenas(rows))
    check_shares(own, lambda row: row["object"] == LOAN and uses_only(row, "next"))


def has_debug_info(rows):
    return any(row["type_from"] == "dwarf" and "python" in row["dso"] for row in rows)


def test_planted_slots_are_named(python, tmp_path):
    path = tmp_path / "run.pgbpf"
    with planted(python, "slots") as process:
        rows = record(path, process, enough=has_enough)
    check_planted(rows)
    if has_debug_info(rows):
        assert samples(rows, object=LOAN, type="struct _object", type_from="dwarf")
        return
    assert samples(rows, object=LOAN, type=LOAN, type_from="object")
    [loan] = pgbpf_json("type", LOAN, path)["types"]
    told = dict(word.split("=") for word in process.ready.split())
    offsets = {field["field"]: field["offset"] for field in loan["fields"]}
    assert (loan["size"], offsets["next"]) == (int(told["size"]), int(told["size"]) - 8)
    assert (offsets["ob_type"], offsets["balance"]) == (int(told["head"]) - 8, int(told["head"]))


def test_a_class_is_not_taken_for_one_that_had_its_address(python, tmp_path):
    def generations(rows):
        return {row["object"] for row in rows if "Class" in (row["object"] or "")}

    def is_right(row):
        number = re.fullmatch(r"__main__\.Class(\d+)", row["object"])
        return not number or uses_only(row, f"slot{int(number[1]) % 7}")

    with planted(python, "replaced") as process:
        rows = record(tmp_path / "run.pgbpf", process, options=QUICK_DRAINS,
                      enough=lambda rows: len(generations(rows)) >= 3)
    assert len(generations(rows)) >= 3
    if not any((row["field"] or "").startswith("slot") for row in rows):
        pytest.skip("slots tell the classes apart, and this build has debug info, or loads a slot "
                    "over the object's address")
    # The collector and the allocator touch every slot.
    check_shares([row for row in in_arenas(rows) if row["symbol"] in READING], is_right)


def test_keys_and_values_stay_in_the_process(python, tmp_path):
    path = tmp_path / "run.pgbpf"
    with planted(python, "secrets", SECRET) as process:
        record(path, process, enough=lambda rows: all(
            samples(rows, object=name) >= 10 for name in ("__main__.Record", "dict")))
    check_no_secret(path)


@pytest.mark.sanitized
def test_damaged_types_cost_that_process_its_classes_and_nothing_else(python, tmp_path):
    with planted(python, "slots") as sound, planted(python, "slots") as damaged:
        told = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", damaged.ready)}
        name_at = told["head"] + 8
        overwrite(damaged, told["Loan"] + name_at, "Q", told["Loan"] + told["head"] - 8)
        rows = record(tmp_path / "run.pgbpf", sound, damaged, enough=lambda rows: has_enough(
            [row for row in rows if row["pid"] == sound.pid]))
        overwrite(damaged, told["type"] + name_at, "Q", 8)
        assert warnings_of(damaged).count("PyType_Type is not laid out") == 1
    check_planted([row for row in rows if row["pid"] == sound.pid])
    own = [row for row in in_arenas(rows) if row["pid"] == damaged.pid]
    assert {row["object"] for row in own} <= {None, *INTERPRETERS}
    assert samples(own, object=None) > samples(own, page_size=None)
