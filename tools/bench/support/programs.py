"""Small programs, built from Debian's sources with -O2 -g."""
import hashlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tools.debian_archive import Archive, cached, run

SUITE = "bookworm"
FLAGS = ("-O2", "-g")
JOBS = f"-j{os.cpu_count()}"


def build_redis(source: Path) -> None:
    # With libc's malloc, a preloaded library sees each allocation.
    run("make", JOBS, "-C", source / "src", "MALLOC=libc", "OPTIMIZATION=-O2", "DEBUG=-g",
        "USE_SYSTEMD=no", "redis-server", "redis-benchmark")


def build_sqlite(source: Path) -> None:
    run("./configure", "--disable-tcl", cwd=source)
    run("make", "sqlite3.c", cwd=source)
    run("gcc", *FLAGS, "-I.", "-DSQLITE_ENABLE_RTREE", "test/speedtest1.c", "sqlite3.c",
        "-pthread", "-ldl", "-lm", "-o", "speedtest1", cwd=source)


def build_lua(source: Path) -> None:
    files = sorted(file.name for file in (source / "src").glob("*.c") if file.name != "luac.c")
    (source / "src" / "lua5.4-deb-multiarch.h").write_text('#define DEB_HOST_MULTIARCH "none"\n')
    run("gcc", *FLAGS, "-I.", "-DLUA_USE_POSIX", *files, "-lm", "-o", "../lua", cwd=source / "src")


def build_leveldb(source: Path) -> None:
    build = source / "build"
    run("cmake", "-S", source, "-B", build, "-DLEVELDB_BUILD_TESTS=OFF",
        "-DLEVELDB_BUILD_BENCHMARKS=OFF", "-DHAVE_SNAPPY=OFF", "-DHAVE_TCMALLOC=OFF",
        "-DHAVE_CRC32C=OFF", f"-DCMAKE_CXX_FLAGS={' '.join(FLAGS)} -DNDEBUG")
    run("make", JOBS, "-C", build, "leveldb")
    # db_bench shares helpers with the tests, and those include Google Test.
    (source / "gtest").mkdir()
    Archive(SUITE).unpack(source / "gtest", "libgtest-dev", "libgmock-dev")
    run("g++", *FLAGS, "-DNDEBUG", "-DLEVELDB_PLATFORM_POSIX", "-I.", "-Iinclude",
        "-Ibuild/include", "-isystem", "gtest/usr/include", "benchmarks/db_bench.cc",
        "util/histogram.cc", "util/testutil.cc", "build/libleveldb.a", "-pthread",
        "-o", "db_bench", cwd=source)


@dataclass(frozen=True)
class Recipe:
    package: str
    build: Callable[[Path], None]
    executable: str


RECIPES = {
    "redis": Recipe("redis", build_redis, "src/redis-server"),
    "sqlite": Recipe("sqlite3", build_sqlite, "speedtest1"),
    "lua": Recipe("lua5.4", build_lua, "lua"),
    "leveldb": Recipe("leveldb", build_leveldb, "db_bench"),
}
NAMES = tuple(RECIPES)


def executable(name: str) -> Path:
    """The program, fetched and built on first use."""
    recipe = RECIPES[name]

    def make(folder: Path) -> None:
        print(f"building {name} from Debian's source package", file=sys.stderr)
        Archive(SUITE).unpack_source(folder / "source", recipe.package)
        recipe.build(folder / "source")

    return cached(name, make) / "source" / recipe.executable


def compiled(source: Path, *flags: str) -> Path:
    """A program of one C file of ours, built again when the file changes."""
    digest = hashlib.sha256(source.read_bytes()).hexdigest()[:8]
    return cached(f"{source.stem}-{digest}", lambda folder: run(
        "gcc", *FLAGS, *flags, "-D_GNU_SOURCE", source, "-o", folder / source.stem)) / source.stem


def preload(source: Path) -> Path:
    return compiled(source, "-shared", "-fPIC")
