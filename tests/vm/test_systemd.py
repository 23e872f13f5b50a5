"""The shipped unit, with all its restrictions, under this machine's systemd on a Debian kernel."""
import re
import stat
from pathlib import Path

import pytest

from deployment import make, output_of
from guest import TWO_NODES, Guest
from harness import samples
from image import cpio_entry
from tools import cross

SYSTEMD = Path("/lib/systemd/systemd")
SCRIPT = r"""
mkdir -p /etc/default /var/lib /var/cache /var/tmp /lib/systemd/system
printf 'root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n' >/etc/passwd
echo ID=debian >/etc/os-release
printf 'PGBPF_%s\n' INTERVAL=1s LISTEN=9742 USER_ONLY=1 TEXTFILE=/var/lib/pgbpf/metrics.prom \
    >/etc/default/pgbpf
echo 0123456789abcdef0123456789abcdef >/etc/machine-id
for target in sysinit basic shutdown; do
    printf '[Unit]\nDefaultDependencies=no\n' >/lib/systemd/system/$target.target
done
mkdir /lib/systemd/system/pgbpf-agent.service.d
printf '[Unit]\nWants=ledger.service\n[Service]\nStandardError=file:/tmp/log\n' \
    >/lib/systemd/system/pgbpf-agent.service.d/test.conf
printf '[Service]\nExecStart=/usr/bin/ledger\nUser=nobody\n' >/lib/systemd/system/ledger.service
mount -t cgroup2 none /sys/fs/cgroup
echo on >/proc/sys/kernel/printk_devkmsg
# With a console, systemd would reset the terminal that the tests talk through.
mkdir /tmp/dev /tmp/dev/pts /tmp/dev/shm
(cd /dev && cp -a null zero full random urandom ptmx kmsg /tmp/dev)
container=test setsid unshare -pfm --mount-proc sh -c 'mount --bind /tmp/dev /dev &&
    exec /lib/systemd/systemd --unit=pgbpf-agent.service --log-target=kmsg' &
for _ in $(seq 20); do
    sleep 1
    grep -qs 'type="struct account"' /var/lib/pgbpf/metrics.prom && exit
done
{ dmesg | tail; cat /tmp/log; grep sampled /var/lib/pgbpf/metrics.prom; } >&2
exit 1
"""


def with_systemd(initramfs, scratch):
    """The kernel unpacks one archive after another."""
    make("install", f"DESTDIR={scratch}", "PREFIX=/usr")
    programs = [SYSTEMD, *SYSTEMD.parent.glob("systemd-executor")]
    files = {path: path for path in (*programs, *map(Path, re.findall(
        r"/\S+", output_of("ldd", SYSTEMD))))}
    files[Path("/etc/systemd/system/pgbpf-agent.service")] = next(scratch.rglob("*.service"))
    entries = [(str(folder), stat.S_IFDIR | 0o755)
               for folder in sorted({parent for path in files for parent in path.parents[:-1]})]
    entries += [(str(path), stat.S_IFREG | 0o755, source.read_bytes())
                for path, source in files.items()]
    more = b"".join(cpio_entry(1, *entry) for entry in [*entries, ("TRAILER!!!", 0)])
    (scratch / "initramfs").write_bytes(initramfs.read_bytes() + more)
    return scratch / "initramfs"


def test_the_unit_types_another_service(kernel, initramfs, tmp_path):
    if not cross.is_native(kernel.architecture) or not SYSTEMD.exists():
        pytest.skip("it takes this machine's systemd, and a guest that can run it")
    with Guest(kernel, with_systemd(initramfs, tmp_path), TWO_NODES) as guest:
        guest.run(SCRIPT)
        rows = guest.json("pgbpf report /var/lib/pgbpf --sort comm,type --format json")["rows"]
        assert samples(rows, comm="ledger", type="struct account")
        assert "cannot" not in guest.run("cat /tmp/log").stdout
