"""What the summary of a folder says has changed, in histories whose truth is planted."""
import json
import os
import random
import re
import shutil
import subprocess

import pytest

from harness import PGBPF, pgbpf, pgbpf_json
from snapshots import SECOND, START, edit_snapshot, write_snapshot

HUGE = 2 << 20
PERIOD = 2_000_000
UNREAD = "UPDATE raw_sites SET type_miss = 17 WHERE type = 0"


def service(comm="db", cores=0.5, huge=0.8, orders=0.6, pid=7):
    """Each row, with the cores that it takes."""
    return [(dict(comm=comm, pid=pid, type=name, field="key", page_size=size), cores * part * share)
            for name, part in (("struct order", orders), ("struct user", 1 - orders))
            for size, share in ((HUGE, huge), (4096, 1 - huge))]


def write_step(folder, start, rows, seconds=60, period=PERIOD, host="web1", **options):
    draw = random.Random(f"{host}{start}").gauss
    means = [(row, cores * seconds * SECOND / period) for row, cores in rows]
    drawn = [dict(row, samples=round(draw(mean, mean**0.5))) for row, mean in means]
    folder.mkdir(exist_ok=True)
    # The names are in no order of time.
    return write_snapshot(folder / f"{str(start)[::-1]}{host}.pgbpf",
                          [row for row in drawn if row["samples"] > 0], start=START + start,
                          seconds=seconds, period=period, host=host, **options)


def history(folder, rows_at, steps=20, every=60, **options):
    for step in range(steps):
        write_step(folder, step * every, rows_at(step), **options)
    return folder


def changes(folder, *options):
    return pgbpf_json("report", folder, *options)["changes"]


def brief(folder, *options):
    """Kind, service and the time of day by which it had happened."""
    return sorted((change["kind"], change["service"], change["new"]["start"][11:16])
                  for change in changes(folder, *options))


def levels(change, name):
    return change["old"][name], change["new"][name]


def text_of(folder, *options):
    return re.sub(" +", " ", pgbpf("report", folder, *options).stdout)


def run_as_copied(command):
    env = {**os.environ, "PATH": f"{PGBPF.parent}:{os.environ['PATH']}"}
    return subprocess.run(["bash", "-c", command], env=env, capture_output=True, text=True,
                          check=True).stdout


@pytest.fixture(autouse=True)
def without_sudo(monkeypatch):
    monkeypatch.delenv("SUDO_UID", raising=False)


def test_a_load_that_swings_as_ever_has_no_change(tmp_path):
    draw = random.Random(1)
    history(tmp_path, lambda _: service(cores=0.5 * draw.lognormvariate(0, 0.3),
                                        orders=draw.uniform(0.4, 0.7)), steps=60)
    assert changes(tmp_path) == [] and "No change stood out" in text_of(tmp_path)


def test_gaps_and_other_lengths_and_rates_are_no_change(tmp_path):
    start = 0
    for step in range(24):
        seconds = (60, 1, 30, 200)[step % 4]
        write_step(tmp_path, start, service(), seconds, PERIOD * (10 if step > 11 else 1))
        start += seconds + 3600 * (step % 5 == 0)
    assert changes(tmp_path) == []


@pytest.mark.sanitized
def test_coverage_that_a_restart_lost(tmp_path, monkeypatch):
    def rows_at(step):
        if step == 10:
            return service(cores=0.25) + service(cores=0.25, huge=0, pid=8)
        return service() if step < 10 else service(huge=0, pid=8)

    folder = history(tmp_path / "it's a $folder", rows_at)
    [change] = changes(folder)
    assert (change["kind"], change["significant"]) == ("restart", True)
    assert levels(change, "percent") == (pytest.approx(80, abs=1), 0)
    text = pgbpf("report", folder).stdout
    assert re.search(r"00:10:00-00:11:00 +db +restarted; on huge pages +80% +0%\n", text)
    assert text.splitlines()[-1].strip() == change["command"]
    assert re.search(r"80% +- +-\d+\.\d +- +2M\n", run_as_copied(change["command"]))
    monkeypatch.setenv("SUDO_UID", "1000")
    assert changes(folder)[0]["command"] == "sudo " + change["command"]


def test_a_restart_that_kept_its_coverage_says_so(tmp_path):
    history(tmp_path, lambda step: service(huge=0.8 * (step > 4), pid=7 + (step > 11)))
    assert brief(tmp_path) == [("huge-pages", "db", "00:05"), ("restart", "db", "00:12")]
    assert "restarted; on huge pages 80% 80% within noise" in text_of(tmp_path)


def test_many_restarts_are_one_row_and_jobs_are_none(tmp_path):
    history(tmp_path, lambda step: service(pid=10 + step // 4) + service("job", pid=100 + step),
            steps=24)
    assert [(change["service"], change["restarts"]) for change in changes(tmp_path)] == [("db", 5)]


def test_coverage_leaves_out_the_kernel_and_unknown_sizes(tmp_path):
    def rows_at(step):
        other = dict(mapping="[kernel]", page_size=HUGE) if step < 7 else dict(mapping="[heap]")
        return service(huge=0.5 if step < 14 else 0.1) + [(dict(other, comm="db"), 0.5)]

    [change] = [change for change in changes(history(tmp_path, rows_at))
                if change["kind"] != "data"]
    assert (change["kind"], change["new"]["start"]) == ("huge-pages", "2026-01-01T00:14:00Z")
    assert levels(change, "percent") == pytest.approx((50, 10), abs=1)


@pytest.mark.sanitized
def test_each_kind_at_its_time_and_each_command_runs(tmp_path):
    def rows_at(step):
        return (service(cores=1.5 if step in (5, 6) else 0.5, orders=0.6 if step < 15 else 0.2)
                + service("new", 0.3 * (step >= 9), pid=8)
                + service("old", 0.2 * (step < 12), pid=9))

    assert brief(history(tmp_path, rows_at)) == [
        ("came", "new", "00:09"), ("data", "db", "00:15"), ("data", "db", "00:15"),
        ("load", "db", "00:05"), ("went", "old", "00:12")]
    found = changes(tmp_path)
    assert found[0]["over"] and levels(found[0], "cores") == pytest.approx((0.5, 1.5), abs=0.02)
    assert "00:05:00 db cores in use 0.50 1.50 for 2 min" in text_of(tmp_path)
    assert "3 smaller changes" in text_of(tmp_path, "--top", 2)
    assert brief(tmp_path, "--where", "comm!=db") == [("came", "new", "00:09"),
                                                      ("went", "old", "00:12")]
    for change in found + changes(tmp_path, "--where", "comm!=db"):
        assert '"cpu_significant": true' in run_as_copied(change["command"] + " --format json")


def test_a_job_that_keeps_coming_is_ordinary_and_a_single_one_is_not(tmp_path):
    history(tmp_path, lambda step: service() + service("tidy", 0.4 * (step % 5 == 2), pid=step + 50)
            + service("backup", 0.4 * (step == 13), pid=9), steps=30)
    assert brief(tmp_path) == [("came", "backup", "00:13")]


def test_the_only_target_ends_between_two_runs_of_cron(tmp_path):
    history(tmp_path, lambda step: service(cores=0.5 * (step < 6)), steps=9, every=600, seconds=30)
    assert "00:50:30-01:00:00 db ended or fell idle; cores in use 0.50 0.00" in text_of(tmp_path)


def test_each_host_has_its_own_history(tmp_path):
    history(tmp_path, lambda _: service(cores=2), host="big", steps=8)
    history(tmp_path, lambda step: service(huge=0.8 * (step < 12)), host="small")
    [change] = changes(tmp_path)
    assert (change["kind"], change["host"]) == ("huge-pages", "small")
    closer = json.loads(run_as_copied(change["command"] + " --format json"))
    assert (closer["old"]["cores"], closer["new"]["cores"]) == pytest.approx((0.5, 0.5), abs=0.01)


def test_types_that_came_late_are_no_change(tmp_path):
    for step in range(12):
        rows = service() if step > 3 else [(dict(comm="db", mapping="[heap]"), 0.5)]
        edit_snapshot(write_step(tmp_path, 60 * step, rows), UNREAD)
    assert pgbpf_json("report", tmp_path, "--where", "type_miss=unread")["samples"]
    assert changes(tmp_path) == []


def test_lost_samples_are_no_fall_in_load(tmp_path):
    for step in range(12):
        write_step(tmp_path, 60 * step, service(cores=0.5 if step < 6 else 0.1),
                   lost=12000 * (step >= 6))
    assert changes(tmp_path) == []


def test_other_units_have_shares_for_cores(tmp_path):
    history(tmp_path, lambda step: service() + service("web", 0.5 if step < 10 else 4.5, pid=8),
            source="faults")
    assert {change["service"]: levels(change, "percent") for change in changes(tmp_path)} == {
        "db": pytest.approx((50, 10), abs=1), "web": pytest.approx((50, 90), abs=1)}


def test_too_few_snapshots(tmp_path):
    history(tmp_path, lambda step: service(cores=step + 0.1), steps=3)
    assert changes(tmp_path) is None and "It takes 4 snapshots" in text_of(tmp_path)
    assert "It takes" not in text_of(next(tmp_path.iterdir()))


@pytest.mark.sanitized
@pytest.mark.parametrize("name", ["a'b $(c) `d`", "\x1b[31m\nred", "null"])
def test_any_name_gives_a_command_that_runs(tmp_path, name):
    history(tmp_path, lambda step: service(name, cores=0.2 + (step > 3)), steps=8)
    text = pgbpf("report", tmp_path).stdout
    assert "\x1b" not in text and "more than noise" in run_as_copied(text.splitlines()[-1])
    assert [change["command"] for change in pgbpf_json("report", *tmp_path.iterdir())["changes"]] \
        == [None]


@pytest.mark.sanitized
def test_a_long_history_gets_longer_steps_and_keeps_its_change(tmp_path):
    """Each snapshot has 1,500 series."""
    def crowd(cores):
        return [(dict(comm=f"s{who}", pid=who + 1, variable=f"v{what}"), 0.002 if who else cores)
                for who in range(30) for what in range(50)]

    before, after = (write_step(tmp_path, start, crowd(cores))
                     for start, cores in ((0, 0.002), (1, 0.02)))
    (tmp_path / "long").mkdir()
    for step in range(200):
        edit_snapshot(shutil.copy(before if step < 120 else after, tmp_path / f"long/{step}.pgbpf"),
                      "PRAGMA synchronous=OFF;"
                      f"UPDATE raw_runs SET start_unix_ns = {(START + 60 * step) * SECOND}")
    text = text_of(tmp_path / "long")
    assert "changes were sought in steps of 2 min" in text
    assert re.findall(r"^([\d:]{8}) (.*) 0.10 1.00$", text, re.M) == [
        ("02:00:00", "s0 cores in use")]


def test_rows_by_time_have_their_share_of_the_step(tmp_path):
    for minute, (db, web) in enumerate([(100, 300), (900, 300), (100, 300)]):
        write_snapshot(tmp_path / f"{minute}.pgbpf", start=START + 60 * minute,
                       rows=[dict(comm="db", samples=db), dict(comm="web", samples=web)])
    rows = pgbpf_json("report", tmp_path, "-s", "comm,time", "--step", "2m", "--top", 3)["rows"]
    assert [(row["comm"], row["percent"], row["step_percent"]) for row in rows] == [
        ("db", 50, 62.5), ("web", 30, 37.5), ("web", 15, 75)]
    assert "45.00% 75.00% 900 2026-01-01T00:01:00Z db" in text_of(tmp_path, "-s", "time,comm")
    assert text_of(tmp_path, "-s", "time,comm", "--format", "csv").splitlines()[:2] == [
        "time,comm,samples,weight,percent,step_percent",
        "2026-01-01T00:01:00Z,db,900,1800000000,45.00,75.00"]
    assert "step_percent" not in pgbpf_json("report", tmp_path, "-s", "comm")["rows"][0]
