"""`pgbpf diff`: CPU time, renamed binaries and periods."""
import re
import shutil

import pytest

from harness import pgbpf, pgbpf_json
from snapshots import START, edit_snapshot, write_snapshot

pytestmark = pytest.mark.sanitized
NO, YES = 1, 2


def run(path, samples, *, name="app", symbol="sum", folder="/bin", whole=YES, **options):
    """A made-up run, with a sample for each millisecond. A tenth of it is on a global."""
    common = dict(comm=name[:15], dso=f"{folder}/{name}", symbol=symbol, page_size=4096)
    path.parent.mkdir(exist_ok=True)
    write_snapshot(path, [dict(common, type="struct order", field="qty", samples=samples * 9 // 10),
                          dict(common, mapping=f"{folder}/{name}", samples=samples // 10)],
                   period=1_000_000, **options)
    edit_snapshot(path, f"ALTER TABLE raw_runs ADD whole_command DEFAULT {whole}")
    return path


def text_of(*arguments):
    return " ".join(pgbpf("diff", *arguments).stdout.split())


def test_whole_commands_are_compared_by_their_seconds(tmp_path):
    sides = run(tmp_path / "a", 4000, seconds=4), run(tmp_path / "b", 1000, seconds=1)
    found = pgbpf_json("diff", *sides)
    assert (found["old"]["cpu_seconds"], found["new"]["cpu_seconds"]) == (4, 1)
    assert found["cpu_per"] == "run" and found["cpu_change_percent"] == -75
    first = found["rows"][0]
    assert (first["field"], first["old_cpu_seconds"], first["new_cpu_seconds"]) == ("qty", 3.6, 0.9)
    assert found["cpu_significant"] and first["cpu_significant"] and not first["significant"]
    text = text_of(*sides)
    assert "CPU time: 4.00 s before, 1.00 s after, -75%. That is more than noise" in text
    assert "3.60 s 0.90 s -75% 90% 90% +0.0 noise app struct order qty" in text
    assert "Nothing moved" not in text


def test_windows_are_compared_by_their_cores(tmp_path):
    long = run(tmp_path / "a", 4000, seconds=4, whole=NO)
    short = run(tmp_path / "b", 1000, seconds=1, whole=NO)
    found = pgbpf_json("diff", long, short)
    assert found["cpu_per"] == "second" and found["cpu_change_percent"] == 0
    assert not any(part["cpu_significant"] for part in [found, *found["rows"]])
    assert "a busy program that got faster does more work" in text_of(long, short)
    assert pgbpf_json("diff", long, short, "--same-work")["cpu_change_percent"] == -75

    calm = run(tmp_path / "c", 4000, seconds=16, whole=NO)
    assert "Cores in use: 1.00 before, 0.25 after, -75%. That is more" in text_of(long, calm)
    assert pgbpf_json("diff", run(tmp_path / "d", 1000), short)["cpu_per"] == "second"


def test_a_command_that_crashed_has_not_done_its_work(tmp_path):
    for script, status, basis in ("exit 10", 10, "run"), ("kill -KILL $$", 137, "second"):
        path = tmp_path / f"{status}.pgbpf"
        pgbpf("-q", "-o", path, "--", "sh", "-c", script, status=status)
        assert pgbpf_json("diff", path, path)["cpu_per"] == basis


def test_a_side_with_no_samples_gives_no_verdict(tmp_path):
    text = text_of(run(tmp_path / "a", 4000), run(tmp_path / "b", 4000, symbol="other"),
                   "--where", "symbol=sum")
    assert "One side has no samples" in text and "Nothing moved" not in text


def test_only_a_command_that_ends_by_itself_is_whole(tmp_path):
    whole, cut = tmp_path / "whole.pgbpf", tmp_path / "cut.pgbpf"
    pgbpf("-q", "-F", 4000, "-o", whole, "--", "sh", "-c",
          "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done")
    pgbpf("-q", "-d", "0.1", "-o", cut, "--", "sleep", 60)
    assert pgbpf_json("diff", whole, whole)["cpu_per"] == "run"
    assert pgbpf_json("diff", whole, cut)["cpu_per"] == "second"
    # As from an earlier release, or from perf.
    edit_snapshot(whole, "UPDATE raw_runs SET whole_command = 0")
    assert pgbpf_json("diff", whole, whole)["cpu_per"] == "run"


@pytest.mark.parametrize("old, new, significant", [
    ([100], [88], False),
    ([100] * 8, [88] * 6, True),
    ([70, 130] * 4, [88] * 6, False),
])
def test_more_runs_show_a_smaller_change_if_they_agree(old, new, significant, tmp_path):
    for side, runs in ("old", old), ("new", new):
        for index, seconds in enumerate(runs):
            run(tmp_path / side / f"{index}.pgbpf", seconds * 1000)
    found = pgbpf_json("diff", tmp_path / "old", tmp_path / "new")
    assert (found["cpu_change_percent"], found["cpu_significant"]) == (-12, significant)


def test_lost_samples_are_no_saving(tmp_path):
    found = pgbpf_json("diff", run(tmp_path / "a", 4000), run(tmp_path / "b", 1000, lost=3000))
    assert not any(part["cpu_significant"] for part in [found, *found["rows"]])


@pytest.mark.parametrize("source", ["faults", "pebs"])
def test_other_units_have_no_cpu_time(source, tmp_path):
    sides = run(tmp_path / "a", 4000, source=source), run(tmp_path / "b", 1000, source=source)
    found = pgbpf_json("diff", *sides)
    assert {found["cpu_per"], found["cpu_significant"], found["old"]["cpu_seconds"],
            found["rows"][0]["old_cpu_seconds"], found["rows"][0]["new_cores"]} == {None}
    assert not re.search("CPU time|[Cc]ores", text_of(*sides))


@pytest.mark.parametrize("whole, symbol, matches", [
    (NO, "sum", True), (YES, "inlined_now", True), (NO, "compress", False),
])
def test_a_renamed_binary_keeps_its_rows(whole, symbol, matches, tmp_path):
    new = "a_later_build_of_the_app"
    sides = (run(tmp_path / "a", 1000, whole=whole),
             run(tmp_path / "b", 1000, whole=whole, name=new, symbol=symbol, folder="/opt"))
    for keys in "comm,type", "dso,type", "mapping", "service,data":
        rows = pgbpf_json("diff", *sides, "--sort", keys)["rows"]
        assert all(row["old_samples"] == row["new_samples"] for row in rows) == matches
    assert pgbpf_json("diff", *sides, "--sort", "dso")["renamed"] == \
        [dict(key="dso", old="app", new=new)] * matches
    assert (f"The old comm app is compared with {new[:15]}." in text_of(*sides)) == matches


def test_two_periods_of_one_folder(tmp_path):
    for minute, samples in enumerate([90_000, 60_000, 60_000, 15_000, 90_000]):
        run(tmp_path / f"{minute}.pgbpf", samples, whole=NO, start=START + 60 * minute)
    shutil.copy(__file__, tmp_path / "damaged.pgbpf")

    def at(**minutes):
        return [f"--{name.replace('_', '-')}=@{START + 60 * minute}"
                for name, minute in minutes.items()]

    for period in at(old_until=3, since=3), at(since=3), at(old_until=3):
        found = pgbpf_json("diff", tmp_path, *at(old_since=1, until=4), *period)
        assert [(found[side]["snapshots"], found[side]["cores"]) for side in ("old", "new")] == \
            [(2, 1), (1, 0.25)]
        assert [(part["reason"], part["count"]) for part in found["left_out"]] == \
            [("unreadable", 1)]
    for period, status, cause in [([], 2, "OLD and NEW"), (at(old_until=3, since=2), 2, "overlap"),
                                  (at(old_since=4, since=3), 2, "--old-since"),
                                  (at(since=9), 1, "no snapshot lies between")]:
        assert cause in pgbpf("diff", tmp_path, *period, status=status).stderr
