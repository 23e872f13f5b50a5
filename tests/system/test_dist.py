"""The archive of `make dist`, in roots that have none of pgbpf's libraries.

PGBPF_TEST_SUITES lists the releases of Debian to try as well: `make test-dist` sets it.
"""
import json
import os
import re
import select
import shutil
import subprocess
import tarfile
import termios
from pathlib import Path

import pytest

from deployment import (BASE_PAGE, daemon, eventually, ledger, make, output_of, own_service,
                        planted_samples, snapshots)
from harness import BUILD, PGBPF, ROOT, running, samples, workload
from snapshots import write_snapshot
from tools.debian_archive import Archive, Unavailable, cached
from tools.package import zydis

FOLDER = "opt/my tools"
SUITES = os.environ.get("PGBPF_TEST_SUITES", "").split() or [
    pytest.param(None, marks=pytest.mark.skip(reason="fetches Debian: run `make test-dist`"))]
# In namespaces of its own, so that nothing stays mounted and nothing reaches the network.
ENTER = """set -e
    for folder in proc sys; do mount --rbind "/$folder" "$0/$folder"; done
    mount --bind /dev/null "$0/dev/null"
    exec env -i PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin "$@"
"""
REPORT = "--duration", 1, "--format", "json", "--sort", "pid,type,field,page_size"


@pytest.fixture(scope="module")
def archive():
    try:
        zydis.static_library()
    except Unavailable as error:
        pytest.skip(f"cannot fetch the source of Zydis: {error}")
    return ROOT / make("dist").split()[-1]


def unpack(archive, folder):
    folder.mkdir(parents=True, exist_ok=True)
    output_of("tar", "-xf", archive, "-C", folder, "--strip-components=1")
    return folder / "bin/pgbpf"


def furnish(root, archive, files=()):
    """Unpacks the archive in a folder with a space, and links to the program from PATH."""
    unpack(archive, root / FOLDER)
    for name, text in {"dev/null": "", **dict(files)}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    for folder in "proc", "sys", "usr/local/bin":
        (root / folder).mkdir(parents=True, exist_ok=True)
    (root / "usr/local/bin/pgbpf").symlink_to(f"/{FOLDER}/bin/pgbpf")
    root.chmod(0o755)
    return root


def inside(root, *command, variables=()):
    return ["unshare", "--mount", "--net", "sh", "-c", ENTER, root, *variables,
            shutil.which("chroot", path="/usr/sbin:/usr/bin"), root, *map(str, command)]


def run_inside(root, *command, **options):
    result = subprocess.run(inside(root, *command, **options), capture_output=True, text=True,
                            timeout=180)
    assert result.returncode == 0, result.stderr
    return result


def assert_types_the_ledger(report, pid):
    rows = json.loads(report)["rows"]
    assert samples(rows, pid=pid, type="struct account", field="balance",
                   page_size=BASE_PAGE) > samples(rows, pid=pid) / 2


@pytest.mark.parametrize("flags", [(), ("-gz",), ("-gsplit-dwarf",)], ids=str)
def test_it_types_a_program_from_an_empty_root(archive, tmp_path, flags):
    root = furnish(tmp_path, archive)
    with running(workload("ledger.c", *flags)) as target:
        result = run_inside(root, "pgbpf", "-p", target.pid, *REPORT)
    assert_types_the_ledger(result.stdout, target.pid)
    assert "worker" not in result.stderr


def test_a_snapshot_from_an_empty_root_reads_the_same_with_either_build(archive, tmp_path):
    root = furnish(tmp_path, archive)
    with ledger() as target:
        run_inside(root, "pgbpf", "-p", target.pid, "-d", 1, "-o", "/app.pgbpf")
    assert planted_samples(root / "app.pgbpf")
    command = "report", "--format", "csv", "--sort", "type,field,symbol,page_size"
    assert run_inside(root, "pgbpf", *command, "/app.pgbpf").stdout == output_of(
        PGBPF, *command, root / "app.pgbpf")


def test_a_command_inherits_the_environment_as_it_was(archive, tmp_path):
    environment = {"PATH": "/usr/bin:/bin", "PGBPF_NO_CACHE": "1"}
    output_of(unpack(archive, tmp_path), "-q", "--", "cp", "/proc/self/environ", tmp_path / "seen",
              env=environment)
    assert (tmp_path / "seen").read_text() == "PATH=/usr/bin:/bin\0PGBPF_NO_CACHE=1\0"


def test_the_caller_of_sudo_is_sought_in_files_whatever_nsswitch_says(archive, tmp_path):
    root = furnish(tmp_path, archive, {
        "etc/nsswitch.conf": "passwd: compat\ngroup: compat\n",
        "etc/passwd": "ann:x:4321:4321::/home/ann:/bin/sh\n", "etc/group": "dba:x:777:ann\n"})
    source = '#include <unistd.h>\nint main(void) { return getgroups(0, NULL); }'
    output_of("gcc", "-static", "-xc", "-", "-o", root / "count-groups", input=source)

    def as_caller(uid):
        return subprocess.run(inside(root, "pgbpf", "--", "/count-groups",
                                     variables=[f"SUDO_UID={uid}", f"SUDO_GID={uid}"]),
                              capture_output=True, text=True, timeout=180)

    known, unknown = as_caller(4321), as_caller(4322)
    assert (known.returncode, unknown.returncode) == (2, 1), known.stderr
    assert "is not found" not in known.stderr and "user 4322 is not found" in unknown.stderr


def test_it_says_that_it_cannot_use_debuginfod(archive, tmp_path):
    with running(workload("ledger.c", "-g0")) as target:
        errors = subprocess.run(
            [unpack(archive, tmp_path), "-p", str(target.pid), "-d", "1", "--debuginfod"],
            env={**os.environ, "DEBUGINFOD_URLS": f"file://{tmp_path}/server",
                 "DEBUGINFOD_CACHE_PATH": str(tmp_path / "downloads")},
            capture_output=True, text=True, timeout=180, check=True).stderr
    assert errors.count("is linked statically") == 1 and "install libdebuginfod" not in errors


def test_its_summary_does_not_advise_debuginfod(archive, tmp_path):
    snapshot = write_snapshot(tmp_path / "s", [
        dict(type_miss="no-debug-info", debug_package="app-dbgsym", page_size=4096, samples=100)])
    ordinary, static = (" ".join(output_of(program, "report", snapshot).split())
                        for program in (PGBPF, unpack(archive, tmp_path / "archive")))
    assert "Install app-dbgsym for app, or give --debuginfod." in ordinary
    assert "Install app-dbgsym for app, or give --debug-dir." in static


def test_its_doctor_does_not_count_on_debuginfod(archive, tmp_path):
    result = run_inside(furnish(tmp_path, archive), "pgbpf", "doctor", "--format", "json",
                        variables=["DEBUGINFOD_URLS=file:///server"])
    check, = (one for one in json.loads(result.stdout)["checks"] if one["name"] == "debug-files")
    assert check["status"] != "ok" and "--debug-dir" in str(check)
    assert "debuginfod" not in str(check).lower()


@pytest.mark.parametrize("terminal, like", [
    ("xterm-kitty", "xterm"), ("screen.xterm-256color", "screen-256color"),
    ("tmux-256color", "tmux-256color"), ("linux", "linux"), ("vt100", "vt100")])
def test_top_draws_with_no_terminfo(archive, tmp_path, terminal, like):
    root, (ours, theirs) = furnish(tmp_path, archive), os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    shown, service = bytearray(), (own_service() or "ledger").encode()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            shown.extend(os.read(ours, 65536))
        return text in shown

    with open(ours, "wb", 0) as keyboard, open(theirs, "wb") as screen, ledger() as target:
        with subprocess.Popen(inside(root, "pgbpf", "top", "-p", target.pid,
                                     variables=[f"TERM={terminal}"]),
                              stdin=screen, stdout=screen, stderr=screen) as top:
            try:
                eventually(lambda: shows(service) or top.poll() is not None)
                keyboard.write(b"q")
                eventually(lambda: shows(b"") and top.poll() is not None)
            finally:
                top.kill()
        assert top.returncode == 0 and shows(service), shown
        assert shows(output_of("tput", "-T", like, "-x", "clear").encode())


def test_it_holds_what_make_install_installs(archive, tmp_path):
    make("install", f"DESTDIR={tmp_path}")
    installed = {str(file.relative_to(tmp_path / "usr/local"))
                 for file in tmp_path.rglob("*") if file.is_file()}
    with tarfile.open(archive) as members:
        assert all(member.isfile() and member.uid == 0 and member.mode in (0o644, 0o755)
                   for member in members)
        names = [name.split("/", 1) for name in members.getnames()]
    assert {top for top, _ in names} == {archive.name.removesuffix(".tar.gz")}
    assert {name for _, name in names} >= installed > {"bin/pgbpf", "share/man/man1/pgbpf.1"}


def test_it_has_the_notice_and_names_the_source_of_each_library_in_it(archive, tmp_path):
    unpack(archive, tmp_path)
    notices = tmp_path / "share/doc/pgbpf/notices"
    libraries = set(re.findall(r"^/usr/lib/\S*/lib(?!gcc)[^/\n]+\.a$",
                               (BUILD / "static/pgbpf.inputs").read_text(), re.M))
    owners = output_of("dpkg-query", "--search", *map(os.path.normpath, libraries))
    packages = {"libzydis-dev", *re.findall(r"^([\w.+-]+):", owners, re.M)}
    assert packages > {"libc6-dev", "libdw-dev", "libseccomp-dev"}
    for package in packages:
        assert (notices / package / "copyright").read_bytes() == Path(
            "/usr/share/doc", package, "copyright").read_bytes()
    assert (notices / "common-licenses/LGPL-2.1").exists()
    assert re.search(r"^elfutils=\d.*^glibc=\d", (notices / "sources").read_text(), re.M | re.S)


@pytest.fixture(scope="module", params=SUITES)
def debian(request, archive, tmp_path_factory):
    """A root with sudo and cron, and a user who may use sudo. No package's script has run."""
    packages = cached(f"dist-root-{request.param}", lambda folder: Archive(request.param).unpack(
        folder, "base-files", "coreutils", "cron", "dash", "libc-bin", "sudo", with_depends=True))
    root = tmp_path_factory.mktemp(request.param)
    output_of("cp", "-a", f"{packages}/.", root)
    assert not list(root.rglob("libdw*"))
    shutil.copy(workload("ledger.c"), root / "ledger")
    return furnish(root, archive, {
        "etc/passwd": "root:x:0:0::/root:/bin/sh\nann:x:4321:4321::/tmp:/bin/sh\n",
        "etc/group": "root:x:0:\nann:x:4321:\ndba:x:777:ann\n",
        "etc/nsswitch.conf": "passwd: compat\ngroup: compat\nhosts: files\n",
        "etc/sudoers": "Defaults !fqdn, secure_path=/usr/local/bin:/usr/bin\n"
                       "ann ALL=(ALL) NOPASSWD: ALL\n",
        **{f"etc/pam.d/{name}": "".join(f"{step} required pam_permit.so\n"
                                        for step in ("auth", "account", "session"))
           for name in ("sudo", "cron", "other")}})


def test_in_debian_it_runs_under_sudo(debian):
    def sudo(*command):
        return run_inside(debian, "chroot", "--userspec=ann:ann", "/", "sudo", *command).stdout

    with running(*inside(debian, "/ledger")) as target:
        assert_types_the_ledger(sudo("pgbpf", "-p", target.pid, *REPORT), target.pid)
    assert "uid=4321(ann) gid=4321(ann) groups=4321(ann),777(dba)" in sudo("pgbpf", "--", "id")


def test_in_debian_it_runs_from_cron(debian):
    with running(*inside(debian, "/ledger")) as target:
        (debian / "etc/cron.d/pgbpf").write_text(
            f'@reboot root "/{FOLDER}/bin/pgbpf" -p {target.pid} -d 1 -q --output-dir /var/kept\n')
        (debian / "var/spool/cron/crontabs").mkdir(parents=True, exist_ok=True)
        (debian / "var/run").mkdir(exist_ok=True)
        with daemon(*inside(debian, "cron", "-f")):
            assert planted_samples(*eventually(lambda: snapshots(debian / "var/kept")))
