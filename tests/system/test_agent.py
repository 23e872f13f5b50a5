"""The agent's intervals, and what it survives."""
import os
import random
import sqlite3
import stat
import time
from pathlib import Path

import pytest

from deployment import (agent, daemon, eventually, ledger, output_of, planted_samples, series,
                        snapshots, tool)
from harness import PGBPF, pgbpf, pgbpf_json, workload


def runs_of(snapshot):
    with sqlite3.connect(snapshot) as database:
        return database.execute("SELECT start_unix_ns, duration_ns, frequency_hz "
                                "FROM raw_runs").fetchall()


@pytest.mark.threaded
@pytest.mark.sanitized
def test_intervals_join_up_and_follow_a_later_process(tmp_path):
    folder = tmp_path / "new" / "folder"
    with agent(tmp_path, "--interval", "0.5s", "--output-dir", folder, "--comm", "latecomer") as it:
        eventually(lambda: snapshots(folder))
        with ledger("latecomer"):
            eventually(lambda: planted_samples(folder) > 10 and len(snapshots(folder)) > 3)
        it.stop()
    runs = [run for snapshot in snapshots(folder) for run in runs_of(snapshot)]
    assert {hz for _, _, hz in runs} == {49}
    for (start, duration, _), (next_start, _, _) in zip(runs, runs[1:]):
        assert abs(next_start - start - duration) < 1_000_000


@pytest.mark.threaded
def test_no_sample_falls_between_intervals(tmp_path):
    """Faults can be counted exactly, so the snapshots have to add up to the planted number."""
    folder, pages = tmp_path / "snapshots", 100_000
    with agent(tmp_path, "--source", "faults", "--interval", "100ms", "--output-dir", folder,
               "--comm", "steady_faults") as it:
        runs, before = [], len(snapshots(folder))
        # Slow naming makes intervals longer, so the faults go on until three have ended.
        eventually(lambda: runs.append(output_of(workload("steady_faults.c"), pages))
                   or len(snapshots(folder)) >= before + 3)
        it.stop()
    assert pgbpf_json("report", folder, "--where", "symbol=touch")["samples"] == pages * len(runs)


def test_options_come_from_variables_and_the_command_line_wins(tmp_path):
    variables = {"PGBPF_OUTPUT_DIR": str(tmp_path), "PGBPF_INTERVAL": "100ms", "PGBPF_KEEP": "2",
                 "PGBPF_HOST": "node/7", "PGBPF_FREQ": "11", "PGBPF_SOURCE": "timer"}
    pgbpf("agent", "-F", 97, "-d", 1, "-p", os.getpid(), env={**os.environ, **variables})
    assert 1 <= len(snapshots(tmp_path)) <= 2
    assert snapshots(tmp_path)[0].name.startswith("node_7-")
    assert runs_of(snapshots(tmp_path)[0])[0][2] == 97
    refusal = pgbpf("agent", env={**os.environ, **variables, "PGBPF_KEEP": "lots"}, status=2)
    assert "PGBPF_KEEP" in refusal.stderr


@pytest.mark.parametrize("arguments, status, cause", [
    ((), 2, "--output-dir"),
    (("--listen", "9742", "--keep", "3"), 2, "--keep needs --output-dir"),
    (("--listen", "70000"), 2, "--listen"),
    (("--listen", "::1"), 2, "--listen"),
    (("--listen", "0", "--interval", "1ms"), 2, "--interval"),
    (("--textfile", "/proc/none/pgbpf.prom"), 1, "/proc/none/pgbpf.prom"),
    (("--output-dir", "/proc/none"), 1, "/proc/none"),
])
def test_bad_options_fail_at_once(arguments, status, cause):
    assert cause in pgbpf("agent", *arguments, status=status, timeout=20).stderr


def test_it_ends_with_its_target_and_keeps_the_last_interval(tmp_path):
    with ledger() as target, agent(tmp_path, "-F", 999, "--interval", "1h", "--output-dir",
                                   tmp_path, "-p", target.pid) as it:
        time.sleep(0.5)
        target.kill()
        target.wait()
        assert it.process.wait(60) == 0
    assert planted_samples(tmp_path)


def test_a_full_disk_costs_only_its_snapshots(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    on_small_disk = ("unshare", "--mount", "sh", "-c",
                     'mount -t tmpfs -o size=2M none "$0" && exec "$@"', disk)
    with ledger() as target, agent(tmp_path, "--interval", "200ms", "--output-dir", disk, "--keep",
                                   3, "--listen", 0, "-p", target.pid, prefix=on_small_disk) as it:
        seen = Path(f"/proc/{it.process.pid}/root{disk}")

        def failed_when_filled():
            with open(seen / "filler", "ab", buffering=0) as filler, pytest.raises(OSError):
                while True:
                    filler.write(bytes(4096))
            return it.count("pgbpf_snapshot_failures_total")

        eventually(failed_when_filled)
        assert it.get("/healthz") == b"ok\n"
        (seen / "filler").unlink()
        it.await_more("pgbpf_snapshots_total", 2)
        assert "No space left" in it.log.read_text()
        it.stop()


def test_a_removed_folder_is_made_again(tmp_path):
    folder = tmp_path / "snapshots"
    with agent(tmp_path, "--interval", "200ms", "--output-dir", folder, "-p", os.getpid()):
        eventually(lambda: snapshots(folder))
        folder.rename(tmp_path / "archived")
        eventually(lambda: snapshots(folder))


def test_kill_9_leaves_only_whole_snapshots(tmp_path):
    folder, moments = tmp_path / "snapshots", random.Random(1)
    with ledger() as target:
        for _ in range(8):
            before = len(snapshots(folder))
            with daemon(PGBPF, "agent", "-F", 999, "--interval", "100ms", "--output-dir", folder,
                        "--textfile", folder / "pgbpf.prom", "-p", target.pid):
                eventually(lambda: len(snapshots(folder)) > before)
                time.sleep(moments.uniform(0, 0.15))
    for snapshot in snapshots(folder):
        assert pgbpf("report", snapshot).stderr == ""
    (folder / ".pgbpf-0123456789abcdef.tmp").write_text("half written")
    pgbpf("-d", "0.1", "-q", "--output-dir", folder, "-p", os.getpid())
    assert {file.suffix for file in folder.iterdir()
            if not file.name.startswith(".pgbpf-journal-")} <= {".pgbpf", ".prom"}


def test_textfile_keeps_hostile_names_as_text_in_bounded_series(tmp_path):
    names = ['a"b\\c\nd', "\x1b[31m<script>", os.fsdecode(b"=\xff\xfe"), "x{y=1} 2"]
    textfile = tmp_path / "pgbpf.prom"

    def scrape(*options):
        pgbpf("agent", "--source", "timer", "-F", 999, "--interval", "500ms", "-d", 1,
              "--textfile", textfile, *options, *(f"--comm={name}" for name in names))
        text = textfile.read_text(encoding="utf-8")
        assert output_of(tool("promtool"), "check", "metrics", input=text) == ""
        return series(text, "pgbpf_sampled_cpu_seconds_total")

    with ledger(*names):
        found = scrape()
        assert {labels["comm"] for labels, _ in found} == {
            r'a\"b\\c\\x0ad', r"\\x1b[31m<script>", r"=\\xff\\xfe", "x{y=1} 2"}
        found = scrape("--max-series", 2)
    assert len([labels for labels, _ in found if labels["comm"] != "(other)"]) == 2
    assert any(labels["comm"] == "(other)" and seconds for labels, seconds in found)
    assert stat.S_IMODE(textfile.stat().st_mode) == 0o644
