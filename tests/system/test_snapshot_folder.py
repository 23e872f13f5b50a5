"""--output-dir and its limits, by hand and from cron."""
import datetime
import os
import re
import shutil
import signal
import socket
import stat
import subprocess
import time
from pathlib import Path

import pytest

from deployment import (agent, daemon, eventually, ledger, make, output_of, planted_samples,
                        snapshots, tool)
from harness import PGBPF, pgbpf
from tools.bench.support.meter import family, read


def record(folder, *options, **more):
    return pgbpf("-d", "0.1", "-q", "-p", os.getpid(), "--output-dir", folder, *options, **more)


def dated(days_ago, host=socket.gethostname()):
    then = time.gmtime(time.time() - days_ago * 86400)
    return host + time.strftime("-%Y%m%dT%H%M%SZ.pgbpf", then)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    record(folder)
    return snapshots(folder)[0]


def test_it_is_silent_and_names_files_by_host_and_utc(tmp_path):
    folder = tmp_path / "new"
    result = record(folder, "--keep", "7d", env={**os.environ, "TZ": "EAST-9"})
    assert result.stdout + result.stderr == ""
    snapshot, = folder.glob("[!.]*")
    named = datetime.datetime.strptime(snapshot.name,
                                       f"{socket.gethostname()}-%Y%m%dT%H%M%S%z.pgbpf")
    assert abs(named.timestamp() - time.time()) < 600
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


@pytest.mark.parametrize("limits, kept_days", [
    ((), [1, 3, 8, 30]),
    (("--keep", "3"), [1, 3]),
    (("--keep", "7d"), [1, 3]),
    (("--keep", "120h"), [1, 3]),
    (("--keep", "10d", "--keep", "2"), [1]),
    (("--max-size", "10M"), []),
    (("--max-size", "25M"), [1, 3]),
])
def test_limits_remove_only_its_own_oldest_snapshots(tmp_path, sample, limits, kept_days):
    own = {days: Path(shutil.copy(sample, tmp_path / dated(days))) for days in (1, 3, 8, 30)}
    others = [Path(shutil.copy(sample, tmp_path / name)) for name in (
        "before-release.pgbpf", dated(40, "elsewhere"), dated(41) + ".saved",
        dated(42, socket.gethostname() + "-2"))]
    others += [tmp_path / dated(days) for days in (50, 51, 52)]
    others[-3].write_text("a name like ours, and no snapshot")
    others[-2].symlink_to(sample)
    others[-1].mkdir()
    if "--max-size" in limits:
        for snapshot in own.values():
            os.truncate(snapshot, 10 << 20)
    record(tmp_path, *limits)
    assert [days for days, snapshot in own.items() if snapshot.exists()] == kept_days
    assert all(other.exists() for other in others)
    assert len(list(tmp_path.glob("[!.]*"))) == len(others) + len(kept_days) + 1


def test_two_runs_do_not_share_a_folder(tmp_path):
    folder = tmp_path / "snapshots"
    with agent(tmp_path, "--output-dir", folder, "-p", os.getpid()):
        assert "already running" in record(folder, status=1).stderr
    record(folder)


@pytest.mark.parametrize("option, value, cause", [
    *(("--keep", value, "minutes, months") for value in ("6M", "6m", "6 m", "1w2M", "500M")),
    *(("--keep", value, "keep nothing") for value in ("0", "0d")),
    *(("--keep", value, "or an age") for value in ("-1", "soon", "1.5", "1.000", "6mo", "2G")),
    *(("--keep", value, "too short") for value in ("7s", "6MS")),
    *(("--max-size", value, "10M or more") for value in ("500", "500k", "2M", "1.000M")),
])
def test_a_bad_limit_is_refused(tmp_path, option, value, cause):
    refusal = record(tmp_path, option, value, status=2).stderr
    assert option in refusal and cause in refusal
    variable = {"PGBPF_" + option[2:].upper().replace("-", "_"): value}
    assert cause in pgbpf("agent", "-d", 1, "--output-dir", tmp_path, status=2,
                          env={**os.environ, **variable}).stderr


def test_an_age_has_to_hold_two_intervals(tmp_path):
    options = ("agent", "-d", "0.1", "-p", os.getpid(), "--output-dir", tmp_path, "-i", "1h")
    assert "too short" in pgbpf(*options, "--keep", "1h30m", status=2).stderr
    pgbpf(*options, "--keep", "2h30m")
    assert "2 min or more" in record(tmp_path, "-d", 60, "--keep", "7s", status=2).stderr


@pytest.mark.parametrize("words", [("-d",), ("agent", "-d"), ("agent", "--interval")])
def test_a_capital_m_is_not_taken_for_minutes(words):
    assert "minutes or months" in pgbpf(*words, "6M", "--keep", 0, status=2).stderr


def plant(folder, sample, days):
    """What a pgbpf that kept no journal left."""
    return [Path(shutil.copy(sample, folder / dated(days_ago))) for days_ago in days]


def faketime_library():
    library = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), None)
    return library or pytest.skip("libfaketime is missing: run `sudo tools/bootstrap test`")


def wrong_clock(**variables):
    return {**os.environ, "LD_PRELOAD": str(faketime_library()), "FAKETIME_DISABLE_SHM": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1", **variables}


def record_one(folder, *options, clock="+0d"):
    """The new snapshot, and what was said."""
    before = snapshots(folder)
    said = record(folder, *options, env=wrong_clock(FAKETIME=clock)).stderr
    new, = set(snapshots(folder)) - set(before)
    return new, said


@pytest.mark.parametrize("has_journal", [False, True])
def test_a_clock_that_is_ahead_costs_no_history(tmp_path, sample, has_journal):
    history = plant(tmp_path, sample, [6, 5, 4, 3, 2, 1])
    if has_journal:
        history.append(record_one(tmp_path, "--keep", "7d")[0])
    said = [record_one(tmp_path, "--keep", "7d", clock="+30d")[1] for _ in range(3)]
    assert all(snapshot.exists() for snapshot in history)
    assert ("the clock has gained 3" if has_journal else "is 31 days old") in said[0]
    assert said[1:] == ["", ""]


def test_an_old_folder_is_not_blamed_on_the_clock(tmp_path, sample):
    plant(tmp_path, sample, [hours / 24 for hours in range(1, 21)])
    said = record(tmp_path, "--keep", "90min").stderr
    assert "counts back from that snapshot" in said and "removed 18 of the 21" in said
    assert "clock" not in said.replace(str(tmp_path), "")


def test_a_count_goes_by_the_order_of_writing(tmp_path):
    written = []
    for clock in "+0d", "+30d", "+0d", "-30d", "-29d", "+0d":
        written.append(record_one(tmp_path, "--keep", 2, clock=clock)[0])
        assert snapshots(tmp_path) == sorted(written[-2:])


def test_the_agent_survives_a_jump_each_way(tmp_path, sample):
    folder, clock = tmp_path / "snapshots", tmp_path / "clock"
    folder.mkdir()
    history = plant(folder, sample, [3, 2, 1])

    def set_clock(offset):
        (tmp_path / "next").write_text(offset)
        (tmp_path / "next").rename(clock)

    set_clock("+0d")
    with agent(tmp_path, "--interval", "100ms", "--output-dir", folder, "--keep", "7d", "--listen",
               0, "-p", os.getpid(),
               env=wrong_clock(FAKETIME_TIMESTAMP_FILE=str(clock), FAKETIME_NO_CACHE="1")) as it:
        for offset in "+30d", "-30d", "+0d":
            it.await_more("pgbpf_snapshots_total", 2)
            set_clock(offset)
        it.await_more("pgbpf_snapshots_total", 2)
        saved = it.count("pgbpf_snapshots_total")
        it.stop()
    assert len(snapshots(folder)) > len(history) + saved
    assert all(snapshot.exists() for snapshot in history)
    assert "gained 30 days" in it.log.read_text() and "back by 60 days" in it.log.read_text()


def test_time_that_has_really_passed_counts(tmp_path):
    """A time namespace moves the uptime along with the clock."""
    if not Path("/proc/self/ns/time").exists():
        pytest.skip("this kernel has no time namespaces")
    written = []
    for day in 0, 4, 8:
        output_of("unshare", "--time", "--fork", f"--boottime={day * 86400}", PGBPF, "-d", "0.1",
                  "-q", "-p", os.getpid(), "--output-dir", tmp_path, "--keep", "7d",
                  env=wrong_clock(FAKETIME=f"+{day}d"))
        written.append(snapshots(tmp_path)[-1])
    assert snapshots(tmp_path) == written[1:]


def test_only_an_unusual_removal_is_logged(tmp_path, sample):
    plant(tmp_path, sample, [hours / 24 for hours in range(1, 31)])
    assert record(tmp_path, "--keep", 30).stderr == ""
    assert re.search("warning: removed 24 of the 31 snapshots .* --keep 7",
                     record(tmp_path, "--keep", 7).stderr)


def run_as(host, folder, *options):
    before = snapshots(folder)
    pgbpf("agent", "-d", "0.1", "-p", os.getpid(), "--host", host, "--output-dir", folder, *options)
    new, = set(snapshots(folder)) - set(before)
    return new


@pytest.mark.sanitized
def test_limits_follow_the_writer_and_spare_what_was_copied_in(tmp_path, sample):
    folder, other = tmp_path / "ours", tmp_path / "other"
    other.mkdir()
    shutil.copy(sample, other / dated(9, "second"))
    run_as("second", other)
    run_as("elsewhere", other)
    spared = [folder / snapshot.name for snapshot in snapshots(other)]
    run_as("first", folder)
    spared.append(run_as("first", folder).rename(folder / "before-release.pgbpf"))
    output_of("cp", "-a", f"{other}/.", folder)
    spared.append(Path(shutil.copy(sample, folder / dated(2, "first"))))
    written = [run_as(host, folder, "--keep", 2) for host in ("second", "third", "fourth")]
    assert snapshots(folder) == sorted(spared + written[1:])


def run_on(machine_id, host, folder, *options):
    if not Path("/etc/machine-id").exists():
        pytest.skip("there is no /etc/machine-id to mount another over")
    (folder.parent / "id").write_text(machine_id)
    before = snapshots(folder)
    output_of("unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/machine-id && exec "$@"',
              folder.parent / "id", PGBPF, "agent", "-d", "0.1", "-p", os.getpid(), "--host", host,
              "--output-dir", folder, *options)
    new, = set(snapshots(folder)) - set(before)
    return new


@pytest.mark.parametrize("hosts", ["abab", "aaaa", "abcd"])
def test_machines_that_share_a_folder_keep_their_own(tmp_path, hosts):
    folder = tmp_path / "shared"
    written = [run_on(digit * 32 + "\n", host, folder, "--keep", 1)
               for digit, host in zip("1212", hosts)]
    assert snapshots(folder) == sorted(written[2:])


@pytest.mark.sanitized
def test_with_no_machine_id_a_name_that_comes_back_is_another_writer(tmp_path):
    folder = tmp_path / "shared"
    written = [run_on("", host, folder, "--keep", 1) for host in "ababcd"]
    assert snapshots(folder) == sorted(written[2:4] + written[5:])


def test_hosts_that_shared_a_folder_before_it_had_a_journal_keep_their_own(tmp_path, sample):
    folder = tmp_path / "shared"
    folder.mkdir()
    old = [Path(shutil.copy(sample, folder / dated(days, host)))
           for days in (2, 1) for host in "ab"]
    new = [run_on("uninitialized\n", host, folder, "--keep", 2) for host in "ab"]
    assert snapshots(folder) == sorted(old[2:] + new)


def test_no_output_replaces_the_journal(tmp_path):
    record(tmp_path)
    journal, = tmp_path.glob(".*")
    before = journal.read_bytes()
    for command in ("report", tmp_path), ("-d", "0.1", "-p", os.getpid()):
        assert "is the journal" in pgbpf(*command, "-o", journal, status=2).stderr
    assert journal.read_bytes() == before


def test_a_folder_that_was_moved_to_another_disk_is_still_pruned(tmp_path):
    run_as("web1", tmp_path / "old")
    output_of("cp", "-a", tmp_path / "old", tmp_path / "new")
    newest = run_as("web1", tmp_path / "new", "--keep", 1)
    assert snapshots(tmp_path / "new") == [newest]


@pytest.mark.sanitized
def test_a_damaged_journal_is_mended(tmp_path, sample):
    folder = tmp_path / "snapshots"
    outside = Path(shutil.copy(sample, tmp_path / dated(1, "first")))
    run_as("first", folder)
    journal, = folder.glob(".*")
    journal.write_bytes(f"saved 0 ../{outside.name}\n".encode() + journal.read_bytes() +
                        b"\0\xff\nsaved 99999999999999999999999 x\nclocks 1 2")
    run_as("second", folder)
    newest = run_as("third", folder, "--keep", 1)
    assert snapshots(folder) == [newest] and outside.exists()


@pytest.mark.parametrize("mount, limits", [
    ("size=2M", ()),
    ("size=2M", ("--max-size", "2G", "--keep", "7d")),
    ("nr_inodes=40", ()),
])
def test_it_stops_before_the_disk_is_full_and_goes_on_when_there_is_room(tmp_path, mount, limits):
    disk = tmp_path / "disk"
    disk.mkdir()
    on_small_disk = ("unshare", "--mount", "sh", "-c", f"""
        mount -t tmpfs -o {mount} none "$0" && head -c 1600K /dev/zero >"$0/filler" &&
        (cd "$0" && touch $(seq -f filler%g 30)) && exec "$@" """, disk)
    with agent(tmp_path, "--interval", "100ms", "--output-dir", disk, *limits, "--listen", 0, "-p",
               os.getpid(), prefix=on_small_disk) as it:
        seen = Path(f"/proc/{it.process.pid}/root{disk}")
        it.await_more("pgbpf_snapshot_failures_total", 3)
        room = os.statvfs(seen)
        assert room.f_bavail >= room.f_blocks // 21 and room.f_favail >= room.f_files // 20
        assert len(snapshots(seen)) == it.count("pgbpf_snapshots_total") > 0
        assert it.log.read_text().count("not saving snapshots") == 1
        for filler in seen.glob("filler*"):
            filler.unlink()
        eventually(lambda: "has room again" in it.log.read_text())
        it.stop()


@pytest.mark.parametrize("limit, free_kib, saves, kept", [
    ("3", 600, True, 2), ("4", 600, False, 3), ("3", 0, False, 3),
    ("36h", 600, True, 2), ("36h", 0, False, 3), ("7d", 600, False, 3),
])
def test_a_disk_that_others_filled_costs_no_history(tmp_path, sample, limit, free_kib, saves, kept):
    """Its reserve is 1600K."""
    history, disk = tmp_path / "history", tmp_path / "disk"
    history.mkdir()
    disk.mkdir()
    old = plant(history, sample, [2.1, 1.1, 0.1])
    for snapshot in old:
        os.truncate(snapshot, 400 << 10)
    script = f"""
        mount -t tmpfs -o size=32000K none {disk} && cp --sparse=never {history}/* {disk} &&
        fallocate -l {32000 - 1200 - free_kib}K {disk}/filler && "$@"
        status=$?; cd {disk} && ls *.pgbpf; exit $status"""
    result = subprocess.run(["unshare", "--mount", "sh", "-c", script, "sh", PGBPF, "-d", "0.1",
                             "-q", "-p", str(os.getpid()), "--output-dir", disk, "--keep", limit],
                            capture_output=True, text=True)
    assert result.returncode == (0 if saves else 1), result.stderr
    left = result.stdout.split()
    assert left[:kept] == [snapshot.name for snapshot in old[-kept:]] and len(left) == kept + saves


def test_cron_fires_the_shipped_entry(tmp_path):
    """cron sees only our entry, and a clock that is about to reach a tenth minute."""
    make("install", f"PREFIX={tmp_path}", f"LOCALSTATEDIR={tmp_path}/var")
    private = """
        mount -t tmpfs none /run && mount -t tmpfs none /var/spool &&
        mount -t tmpfs -o mode=755 none /etc/cron.d && mkdir -p /var/spool/cron/crontabs &&
        if [ -e /etc/crontab ]; then mount --bind /dev/null /etc/crontab; fi &&
        cp "$0" /etc/cron.d/pgbpf && exec "$@"
    """
    library = faketime_library()
    folder = tmp_path / "var/lib/pgbpf"
    with ledger(), daemon("unshare", "--mount", "sh", "-c", private,
                          tmp_path / "share/pgbpf/pgbpf.cron", "env", f"LD_PRELOAD={library}",
                          "FAKETIME=@2030-01-01 00:09:58", "FAKETIME_DISABLE_SHM=1", tool("cron"),
                          "-f", stdout=subprocess.DEVNULL) as cron:
        def sampling():
            return [pid for pid in family(cron.pid)
                    if re.match(r".*pgbpf\0-d\00030\0", read(f"/proc/{pid}/cmdline"))]

        job = eventually(sampling)[0]
        time.sleep(2)
        os.kill(job, signal.SIGTERM)  # saves the test the rest of the 30 seconds
        eventually(lambda: not sampling())
    assert planted_samples(folder)
    assert "--max-size" in (tmp_path / "share/pgbpf/pgbpf.cron").read_text()
