"""Small programs, built from Debian's sources with -O2 -g."""
import hashlib
import os
import random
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


def build_xz(source: Path) -> None:
    run("tar", "-cf", "../sources.tar", ".", cwd=source)
    run("cmake", "-S", source, "-B", source / "build",
        f"-DCMAKE_C_FLAGS={' '.join(FLAGS)} -DNDEBUG")
    run("make", JOBS, "-C", source / "build", "xz")


def build_minisat(source: Path) -> None:
    run("g++", *FLAGS, "-DNDEBUG", "-fpermissive", "-w", "-I.", "minisat/core/Main.cc",
        "minisat/core/Solver.cc", "minisat/utils/Options.cc", "minisat/utils/System.cc", "-lz",
        "-o", "minisat/minisat", cwd=source)
    # Random 3-SAT is hardest at this many clauses to a variable, and never ends at this size.
    variables, clauses, chance = 100_000, 426_000, random.Random(1)
    (source.parent / "hard.cnf").write_text(f"p cnf {variables} {clauses}\n" + "".join(
        "".join(f"{chance.choice((-1, 1)) * variable} "
                for variable in chance.sample(range(1, variables + 1), 3)) + "0\n"
        for _ in range(clauses)))


def build_gofmt(source: Path) -> None:
    run("go", "build", "-o", source / "gofmt", "cmd/gofmt")


def build_cmark(source: Path) -> None:
    """pulldown-cmark and the crates that it needs, in their order."""
    editions = {"bitflags": 2018, "memchr": 2018, "unicase": 2015, "pulldown-cmark": 2021}
    Archive(SUITE).unpack(source, *(f"librust-{crate}-dev" for crate in editions))
    rustc = ["rustc", "-O", "-g", "--cap-lints=allow", "-L.", "--cfg=__unicase__iter_cmp",
             "--cfg=__unicase__const_fns", "--cfg=__unicase__core_and_alloc"]
    for crate, edition in editions.items():
        name = crate.replace("-", "_")
        run(*rustc, f"--edition={edition}", "--crate-type=lib", f"--crate-name={name}",
            next(source.glob(f"usr/share/cargo/registry/{crate}-*/src/lib.rs")), cwd=source)
        rustc += ["--extern", f"{name}=lib{name}.rlib"]
    run(*rustc, "--edition=2021", Path(__file__).with_name("cmark.rs"), cwd=source)


@dataclass(frozen=True)
class Recipe:
    package: str | None
    build: Callable[[Path], None]
    executable: str


RECIPES = {
    "redis": Recipe("redis", build_redis, "src/redis-server"),
    "sqlite": Recipe("sqlite3", build_sqlite, "speedtest1"),
    "lua": Recipe("lua5.4", build_lua, "lua"),
    "leveldb": Recipe("leveldb", build_leveldb, "db_bench"),
    "xz": Recipe("xz-utils", build_xz, "build/xz"),
    "minisat": Recipe("minisat2", build_minisat, "minisat/minisat"),
    "gofmt": Recipe(None, build_gofmt, "gofmt"),
    "cmark": Recipe(None, build_cmark, "cmark"),
}
# The others serve only to judge types.
NAMES = ("redis", "sqlite", "lua", "leveldb")


def home(name: str) -> Path:
    """The folder of the program and its inputs, fetched and built on first use."""
    recipe = RECIPES[name]

    def make(folder: Path) -> None:
        print(f"building {name} from Debian's sources", file=sys.stderr)
        if recipe.package:
            Archive(SUITE).unpack_source(folder / "source", recipe.package)
        else:
            (folder / "source").mkdir()
        recipe.build(folder / "source")

    return cached(name, make)


def executable(name: str) -> Path:
    return home(name) / "source" / RECIPES[name].executable


def compiled(source: Path, *flags: str) -> Path:
    """A program of one C file of ours, built again when the file changes."""
    digest = hashlib.sha256(source.read_bytes()).hexdigest()[:8]
    return cached(f"{source.stem}-{digest}", lambda folder: run(
        "gcc", *FLAGS, *flags, "-D_GNU_SOURCE", source, "-o", folder / source.stem)) / source.stem


def preload(source: Path) -> Path:
    return compiled(source, "-shared", "-fPIC")
