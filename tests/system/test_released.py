"""Programs that were written for a release keep working, and its snapshots read as they did.

A failure here is a broken promise. If users gain by it, edit the fixture by hand, and give the
upgrade step in docs/changelog.md.
"""
import pytest

from harness import PGBPF, pgbpf
from huge_pages import needs_2m_pages, needs_collapse
from released import JSON_TYPES, RELEASED, load, names_of_live, output_of_saved

# Sentences and estimates may improve, so only their types are held.
JUDGEMENTS = {"reason", "how", "warnings", "fix", "advice", "gain_percent", "noise_percent"}
COMMANDS = [line for line in (RELEASED / "commands.txt").read_text().splitlines() if line[0] != "#"]


def changes(old, new, path="", values_count=True):
    """What a reader of `old` would miss in `new`. Members may be added."""
    if type(old) is not type(new):
        yield f"{path}: was {JSON_TYPES[type(old)]}, is {JSON_TYPES[type(new)]}"
    elif isinstance(old, dict):
        for name, member in old.items():
            if name in new:
                yield from changes(member, new[name], f"{path}.{name}",
                                   values_count and name not in JUDGEMENTS)
            else:
                yield f"{path}.{name}: is gone"
    elif isinstance(old, list):
        if len(old) != len(new) and (values_count or not new):
            yield f"{path}: had {len(old)} items, has {len(new)}"
        for index, pair in enumerate(zip(old, new)):
            yield from changes(*pair, f"{path}[{index}]", values_count)
    elif values_count and old != new:
        yield f"{path}: was {old!r}, is {new!r}"


def test_changes_are_told_from_additions():
    old = {"rows": [{"size": 1, "share": 1.0, "name": "a"}], "fix": "Pad it.", "how": ["So."]}
    assert not list(changes(old, {**old, "more": 1, "fix": "Align it.", "how": ["So,", "or so."]}))
    assert list(changes(old, {"rows": [{"size": 2, "share": 1}, {}], "fix": None, "how": []})) == [
        ".rows: had 1 items, has 2", ".rows[0].size: was 1, is 2",
        ".rows[0].share: was real, is integer", ".rows[0].name: is gone",
        ".fix: was string, is null", ".how: had 1 items, has 0"]


def test_commands_and_options_are_accepted():
    """Options are read in order, so --help at the end stops only a line that was understood."""
    pgbpf("record", "--source", "guess", "--help", status=2)
    for command in COMMANDS:
        pgbpf(*command.split(), "--help")


@pytest.mark.parametrize("command, released", [
    pytest.param(*case, id=case[0]) for case in load("outputs.json").items()])
def test_saved_inputs_give_the_same_members_and_numbers(command, released):
    assert list(changes(released, output_of_saved(command))) == []


@pytest.mark.parametrize("part", [
    "recording", "doctor", "serving",
    pytest.param("huge_pages", marks=[needs_2m_pages, needs_collapse])])
def test_live_runs_give_the_same_names_and_types(part, tmp_path):
    released, found = load("names.json")[part], names_of_live(part, tmp_path)
    # An empty list shows no item. Where items have members, those are missed.
    assert [name for name in released if name not in found and not name.endswith("[]")] == []
    assert {name: (kind, found[name]) for name, kind in released.items()
            if found.get(name, set()) - {kind, "null"}} == {}


def test_the_metric_that_needs_a_pmu_is_in_the_program():
    assert b"pgbpf_sampled_accesses_total\0" in PGBPF.read_bytes()
