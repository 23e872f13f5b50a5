"""make install, the Debian package, and a build from a clone."""
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from deployment import ledger, make, output_of, tool
from harness import PGBPF, ROOT, samples


def files_under(folder):
    return {str(file.relative_to(folder)) for file in folder.rglob("*") if not file.is_dir()}


def assert_runs_main_job(program):
    with ledger() as target:
        report = json.loads(output_of(program, "--duration", 1, "--format", "json", "--sort",
                                      "pid,type,field", cwd="/"))
    assert samples(report["rows"], pid=target.pid, type="struct account", field="balance")


def static_libraries():
    """By the linker's own account. The compiler's and libc's ask for no notice."""
    link = "$(CC) $(MAIN) $(LIBRARY) $(LIBS) -Wl,--trace -o /dev/null"
    archives = re.findall(r"^/\S+\.a$", make(f"--eval=trace: ; {link}", "trace"), re.M)
    return {path for path in map(Path, archives)
            if not re.match(r"libgcc|libc_nonshared|libpthread|libpgbpf", path.name)}


def assert_has_notices(prefix, shared_libraries=()):
    notices = prefix / "share/doc/pgbpf/notices"
    names = [f"*-linux-gnu/{path.name}" for path in (*static_libraries(), *shared_libraries)]
    owners = output_of("dpkg-query", "--search", *names, "/usr/include/xxhash.h",
                       "/usr/include/bpf/bpf_helpers.h")
    packages = set(re.findall(r"^([\w.+-]+):", owners, re.M))
    assert "libiberty-dev" in packages
    for package in packages:
        text = (notices / package / "copyright").read_text()
        assert text == Path("/usr/share/doc", package, "copyright").read_text()
        for licence in re.findall(r"/usr/share/(common-licenses/[\w.-]*\w)", text):
            assert (notices / licence).exists() == Path("/usr/share", licence).exists()


def test_install_enables_nothing_and_uninstall_leaves_nothing(tmp_path):
    make("install", f"DESTDIR={tmp_path}", "PREFIX=/opt/pgbpf")
    assert all(name.startswith("opt/pgbpf/") for name in files_under(tmp_path))
    assert files_under(tmp_path / "opt/pgbpf") >= {
        "bin/pgbpf", "share/man/man1/pgbpf.1", "share/bash-completion/completions/pgbpf",
        "share/pgbpf/monitoring/alerts.yml", "share/pgbpf/monitoring/dashboard.json",
        "share/pgbpf/pgbpf.cron", "lib/systemd/system/pgbpf-agent.service"}
    entry = (tmp_path / "opt/pgbpf/share/pgbpf/pgbpf.cron").read_text()
    assert " /opt/pgbpf/bin/pgbpf -d 30" in entry
    assert_has_notices(tmp_path / "opt/pgbpf")
    make("uninstall", f"DESTDIR={tmp_path}", "PREFIX=/opt/pgbpf")
    assert not files_under(tmp_path)


def test_systemd_accepts_the_unit(tmp_path):
    make("install", f"PREFIX={tmp_path}")
    unit = tmp_path / "lib/systemd/system/pgbpf-agent.service"
    verdict = subprocess.run([tool("systemd-analyze"), "verify", "--man=no", unit],
                             capture_output=True, text=True)
    assert verdict.returncode == 0 and unit.name not in verdict.stderr, verdict.stderr
    output_of("systemd-analyze", "security", "--offline=yes", "--threshold=50", unit)


def test_the_package_installs_elsewhere_and_runs_the_main_job(tmp_path):
    package = ROOT / make("deb").split()[-1]
    depends = output_of("dpkg-deb", "--field", package, "Depends")
    assert "libbpf" in depends and "clang" not in depends
    for folder in "updates", "info":
        (tmp_path / "var/lib/dpkg" / folder).mkdir(parents=True)
    # The libraries are this machine's, which that empty database does not know.
    output_of("dpkg", f"--root={tmp_path}", f"--log={tmp_path}/log", "--force-depends",
              "--force-script-chrootless", "--install", package)
    assert not (tmp_path / "etc").exists()
    assert_has_notices(tmp_path / "usr")
    assert_runs_main_job(tmp_path / "usr/bin/pgbpf")


def test_the_image_has_the_notice_of_each_library_in_it(tmp_path):
    output_of(ROOT / "tools/package/image-root", PGBPF, tmp_path)
    libraries = list(tmp_path.rglob("*.so*"))
    assert any(library.name.startswith("libbpf") for library in libraries)
    assert_has_notices(tmp_path / "usr", libraries)


def test_a_clone_builds_and_runs_the_main_job(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this tree is no git checkout")
    (tmp_path / "config").write_text("[safe]\ndirectory = *\n")  # we may be root, under sudo
    output_of(tool("git"), "clone", "--depth=1", f"file://{ROOT}", tmp_path / "clone",
              env={**os.environ, "GIT_CONFIG_GLOBAL": str(tmp_path / "config")})
    output_of("make", "-C", tmp_path / "clone", f"-j{os.cpu_count()}", "CFLAGS=-O0",
              env={"PATH": os.environ["PATH"]})
    assert_runs_main_job(tmp_path / "clone/build/pgbpf")
