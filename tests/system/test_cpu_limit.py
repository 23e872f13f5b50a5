"""Work beyond the agent's CPU limit waits, and is not dropped."""
import itertools
import shutil

import pytest

from deployment import agent, eventually, ledger, planted_samples, snapshots
from harness import pgbpf, pgbpf_json, samples, workload


@pytest.mark.threaded
def test_naming_waits_and_every_sample_gets_its_name(tmp_path, monkeypatch):
    monkeypatch.setenv("PGBPF_NO_CACHE", "1")
    folder = tmp_path / "snapshots"
    with ledger() as program, agent(
            tmp_path, "-F", 499, "--user-only", "--interval", "200ms", "--cpu-limit", "0.1 %",
            "--output-dir", folder, "--listen", 0, "-p", program.pid) as it:
        eventually(lambda: "naming waits" in it.log.read_text())
        eventually(lambda: len(snapshots(folder)) >= 3)
        assert it.get("/healthz") == b"ok\n" and not it.count("pgbpf_dropped_intervals_total")
        it.stop()
    report = pgbpf_json("report", folder, "--sort", "dso,type_miss")
    assert report["samples"] == report["stats"]["taken"] and planted_samples(folder) >= 20
    assert not samples(report["rows"], dso=workload("ledger.c").name, type_miss="unread")
    assert it.log.read_text().count("naming waits") == 1


def test_a_flood_of_new_binaries_leaves_only_the_minor_ones_unread(shell, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder, serials = tmp_path / "snapshots", itertools.count()
    main, original = workload("one_type.c", "-DTYPE=crate"), workload("one_type.c")

    def unread_jobs():
        report = pgbpf_json("report", folder, "--sort", "dso", "--where", "type_miss=unread")
        return [row["dso"] for row in report["rows"] if row["dso"].startswith("job")]

    def run_another():
        copy = shutil.copy(original, tmp_path / f"job{next(serials)}")
        shell.execute(f"{main} 0.2 >/dev/null; {copy} 0.004")
        # The first binary to be left out may be the shell.
        return "come faster than --cpu-limit" in it.log.read_text() and unread_jobs()

    with agent(tmp_path, "-F", 999, "--user-only", "--interval", "100ms", "--cpu-limit", 0.1,
               "--output-dir", folder, "-p", shell.pid) as it:
        eventually(run_another, seconds=180)
        it.stop()
    report = pgbpf_json("report", folder, "--sort", "dso,type,type_miss", "--top", 10000)
    rows = report["rows"]
    unread = [row["dso"] for row in rows if row["type_miss"] == "unread"]
    assert report["samples"] == report["stats"]["taken"]
    assert samples(rows, type="struct crate") and main.name not in unread
    assert not samples(rows, type_miss="bad-debug-info")
    # Nothing of that was kept in the cache.
    job = tmp_path / unread_jobs()[0]
    later = pgbpf_json("record", "--source", "timer", "--sort", "type", "--", job)
    assert samples(later["rows"], type="struct parcel")


@pytest.mark.parametrize("limit", ["0", "-3", "nan", "1,5", "3m", "%", ""])
def test_a_limit_that_is_no_percentage_is_refused(limit):
    result = pgbpf("agent", "--listen", 0, "--cpu-limit", limit, status=2)
    assert "--cpu-limit takes a percentage" in result.stderr
