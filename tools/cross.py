"""Builds pgbpf for another architecture, with clang and a sysroot of Debian 12's packages."""
import argparse
import os
import platform
import re
import subprocess
import sys
import zlib
from pathlib import Path

from tools.debian_archive import ROOT, Archive, Unavailable, cached

SUITE = "bookworm"
MACHINES = {"amd64": "x86_64", "arm64": "aarch64", "ppc64el": "powerpc64le"}
BUILD = Path(os.environ.get("PGBPF_BUILD", ROOT / "build"))


def is_native(architecture: str) -> bool:
    return MACHINES[architecture].replace("powerpc", "ppc") == platform.machine()


def triple(architecture: str) -> str:
    return f"{MACHINES[architecture]}-linux-gnu"


def library_packages() -> list[str]:
    """The libraries that tools/bootstrap installs for a native build."""
    listed = re.search(r"^run_packages=\((.*?)\)", (ROOT / "tools" / "bootstrap").read_text(),
                       re.M | re.S)
    assert listed, "tools/bootstrap has no run_packages"
    return [name for name in listed[1].split() if name.endswith("-dev")]


def sysroot(architecture: str) -> Path:
    packages = [*library_packages(), "libgcc-12-dev", "libcmocka-dev"]

    def make(folder: Path) -> None:
        Archive(SUITE, architecture).unpack(folder, *packages, with_depends=True)
        for link in folder.rglob("*"):
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(f"{folder}{target}", link.parent))

    return cached(f"sysroot-{architecture}-{zlib.crc32(' '.join(packages).encode()):08x}", make)


def compiler(architecture: str) -> list[str]:
    return ["clang", f"--target={triple(architecture)}", f"--sysroot={sysroot(architecture)}",
            "-fuse-ld=lld", "-Qunused-arguments"]


def build(architecture: str, *targets: str) -> Path:
    """Runs make for `architecture`, and returns the folder that it built in."""
    root, folder = sysroot(architecture), BUILD / architecture
    environment = {
        **os.environ,
        "PKG_CONFIG_SYSROOT_DIR": str(root),
        "PKG_CONFIG_LIBDIR": f"{root}/usr/lib/{triple(architecture)}/pkgconfig:"
                             f"{root}/usr/share/pkgconfig",
        "MAKEFLAGS": "",
    }
    subprocess.run(["make", "--no-print-directory", f"-j{os.cpu_count()}", f"BUILD={folder}",
                    f"SYSROOT={root}", f"CC={' '.join(compiler(architecture))}", *targets],
                   cwd=ROOT, env=environment, check=True)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture", choices=MACHINES)
    try:
        print(build(parser.parse_args().architecture) / "pgbpf")
    except (Unavailable, subprocess.CalledProcessError) as error:
        sys.exit(f"cross build: {error}")


if __name__ == "__main__":
    main()
