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

from deployment import agent, daemon, eventually, ledger, make, planted_samples, snapshots, tool
from harness import pgbpf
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
    snapshot, = folder.iterdir()
    named = datetime.datetime.strptime(snapshot.name,
                                       f"{socket.gethostname()}-%Y%m%dT%H%M%S%z.pgbpf")
    assert abs(named.timestamp() - time.time()) < 600
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


@pytest.mark.parametrize("limits, kept_days", [
    ((), [1, 3, 8, 30]),
    (("--keep", "3"), [1, 3]),
    (("--keep", "7d"), [1, 3]),
    (("--keep", "5m"), []),
    (("--keep", "10d", "--keep", "2"), [1]),
    (("--max-size", "1"), []),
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
    if "25M" in limits:
        for snapshot in own.values():
            os.truncate(snapshot, 10 << 20)
    record(tmp_path, *limits)
    assert [days for days, snapshot in own.items() if snapshot.exists()] == kept_days
    assert all(other.exists() for other in others)
    assert len(list(tmp_path.iterdir())) == len(others) + len(kept_days) + 1


def test_two_runs_do_not_share_a_folder(tmp_path):
    folder = tmp_path / "snapshots"
    with agent(tmp_path, "--output-dir", folder, "-p", os.getpid()):
        assert "already running" in record(folder, status=1).stderr
    record(folder)


@pytest.mark.parametrize("keep", ["0", "-1", "soon", "1.5"])
def test_a_bad_limit_is_refused(tmp_path, keep):
    assert "--keep" in record(tmp_path, "--keep", keep, status=2).stderr


def test_cron_fires_the_shipped_entry(tmp_path):
    """cron sees only our entry, and a clock that is about to reach a tenth minute."""
    make("install", f"PREFIX={tmp_path}", f"LOCALSTATEDIR={tmp_path}/var")
    private = """
        mount -t tmpfs none /run && mount -t tmpfs none /var/spool &&
        mount -t tmpfs -o mode=755 none /etc/cron.d && mkdir -p /var/spool/cron/crontabs &&
        if [ -e /etc/crontab ]; then mount --bind /dev/null /etc/crontab; fi &&
        cp "$0" /etc/cron.d/pgbpf && exec "$@"
    """
    library = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), None)
    if not library:
        pytest.skip("libfaketime is missing: run `sudo tools/bootstrap test`")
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
