"""Builds the installed release of Zydis as a static library, which Debian does not ship.

Prints the folder that holds libZydis.a.
"""
import platform
import sys
from pathlib import Path

from tools.debian_archive import Archive, Unavailable, cached, run


def static_library() -> Path:
    version = run("dpkg-query", "--show", "--showformat=${source:Version}", "libzydis-dev")

    def make(folder: Path) -> None:
        print(f"fetching and building Zydis {version} in {folder}", file=sys.stderr)
        source = folder / "source"
        suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
        Archive(suite).unpack_source(source, f"zydis={version}")
        run("cc", "-O2", "-fPIE", "-DNDEBUG", "-DZYDIS_STATIC_BUILD", f"-I{source}/include",
            f"-I{source}/src", "-c", *source.glob("src/*.c"), cwd=folder)
        run("ar", "rcs", folder / "libZydis.a", *sorted(folder.glob("*.o")))

    return cached(f"zydis-{version}", make)


if __name__ == "__main__":
    try:
        print(static_library())
    except Unavailable as error:
        sys.exit(f"{error}\nmake dist needs libZydis.a. Build it from the source of the installed "
                 "release, and give its folder: make dist ZYDIS=FOLDER")
