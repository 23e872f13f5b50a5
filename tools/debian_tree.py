"""Builds pgbpf in a debootstrap tree of a Debian suite, and runs unit and debug-info tests."""
import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tools.cross import library_packages
from tools.debian_archive import ROOT, Unavailable, cached, mirror, run

TOOLS = ("gcc g++ make clang llvm lld pkgconf bpftool protobuf-c-compiler dwz libdebuginfod1t64 "
         "libcmocka-dev python3-pytest").split()
TESTS = "tests/unit", "tests/system/test_debug_info.py", "tests/system/test_large_functions.py"
# In a mount namespace of its own, so that nothing stays mounted.
ENTER = """set -e
    mount --bind "$0" "$0"
    for folder in proc sys dev; do mount --rbind "/$folder" "$0/$folder"; done
    mount --bind -o ro . "$0/src"
    exec chroot "$0" env -i -C /src HOME=/root PATH=/usr/sbin:/usr/bin PGBPF_BUILD=/build "$@"
"""


def tree(suite: str) -> Path:
    def make(folder: Path) -> None:
        print(f"installing Debian {suite} in {folder}", flush=True)
        run("debootstrap", "--variant=minbase", suite, folder, mirror())
        run("chroot", folder, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install",
            "--yes", "--no-install-recommends", *TOOLS, *library_packages())
        (folder / "src").mkdir()

    return cached(f"debian-{suite}", make)


def run_inside(root: Path, *command: str) -> None:
    subprocess.run(["unshare", "--mount", "sh", "-c", ENTER, root, *command], cwd=ROOT, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", help="such as trixie or sid; other options go to pytest")
    arguments, pytest_flags = parser.parse_known_args()
    if os.geteuid() or not shutil.which("debootstrap"):
        sys.exit("this needs root, and the package debootstrap")
    try:
        root = tree(arguments.suite)
        run_inside(root, "make", f"-j{os.cpu_count()}", "BUILD=/build", "WERROR=1", "all",
                   "unit-tests")
        run_inside(root, "python3", "-m", "pytest", *TESTS, *pytest_flags)
    except Unavailable as error:
        sys.exit(str(error))
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)


if __name__ == "__main__":
    main()
