"""The newest perf, from Debian's sid, run through the loader of its own unpacked tree.

Run this module to fetch it and print its path.
"""
import shlex
from pathlib import Path

from tools.debian_archive import Archive, cached


def fetch(folder: Path) -> None:
    tree, scripts = folder / "tree", folder / "bin"
    Archive("sid").unpack(tree, "linux-perf", "binutils", with_depends=True)
    loader = next(tree.glob("usr/lib/*-linux-gnu/ld-linux-*.so.*"))
    scripts.mkdir()
    for tool in "perf", "objdump", "addr2line":  # perf looks for the others beside its argv[0]
        start = shlex.join(map(str, (loader, "--library-path", loader.parent, "--argv0",
                                     scripts / tool, tree / "usr/bin" / tool)))
        (scripts / tool).write_text(f'#!/bin/sh\nexec {start} "$@"\n')
        (scripts / tool).chmod(0o755)


def executable() -> Path:
    return cached("perf-sid", fetch) / "bin" / "perf"


if __name__ == "__main__":
    print(executable())
