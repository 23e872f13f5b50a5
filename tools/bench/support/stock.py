"""Large programs as Debian ships them, each unpacked with its libraries in a tree of its own."""
import re
import sys
import zipfile
from pathlib import Path

from tools.bench.support.programs import SUITE
from tools.debian_archive import Archive, cached, run

PACKAGES = {"clang": "clang-14", "postgres": "postgresql-15", "javac": "openjdk-17-jdk-headless",
            "python": "python3.11"}
SERVERS = {"mariadb": "mariadb-server", "memcached": "memcached", "nginx": "nginx",
           "redis": "redis-server"}
INTERPRETER = "usr/bin/python3.11"
JAVAC_ARGUMENTS = "javac-arguments"


def keep_links_inside(tree: Path) -> None:
    for link in [path for path in tree.rglob("*") if path.is_symlink()]:
        if (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(tree / target.relative_to("/"))


def add_debug_file(tree: Path) -> None:
    """pgbpf follows the debug link. perf does so for symbols, but seeks DWARF in .debug/."""
    interpreter = tree / INTERPRETER
    build_id = re.findall(r"Build ID: (\w+)", run("readelf", "--notes", interpreter))[0]
    name = f"{build_id[2:]}.debug"
    Archive(SUITE).unpack_file(interpreter.with_name(name), "python3.11-dbg",
                               f"./usr/lib/debug/.build-id/{build_id[:2]}/{name}")
    interpreter.with_name(".debug").mkdir()
    (interpreter.with_name(".debug") / interpreter.name).symlink_to(f"../{name}")


def add_java_sources(tree: Path) -> None:
    """javac's own, and a file of the arguments that compile them."""
    Archive(SUITE).unpack_file(tree / "src.zip", "openjdk-17-source",
                               "./usr/lib/jvm/openjdk-17/lib/src.zip")
    with zipfile.ZipFile(tree / "src.zip") as sources:
        files = [sources.extract(name, tree) for name in sources.namelist()
                 if name.startswith("jdk.compiler/com/") and name.endswith(".java")]
    arguments = ["--patch-module", f"jdk.compiler={tree / 'jdk.compiler'}", *files]
    (tree / JAVAC_ARGUMENTS).write_text("".join(f'"{word}"\n' for word in arguments))


def tree(name: str) -> Path:
    """Fetched on first use. It has no C library: that must match the machine's loader."""
    def fetch(folder: Path) -> None:
        print(f"unpacking {name} from Debian's packages", file=sys.stderr)
        Archive(SUITE).unpack(folder, (PACKAGES | SERVERS)[name], with_depends=True,
                              without="libc6")
        keep_links_inside(folder)
        if name == "python":
            add_debug_file(folder)
        elif name == "javac":
            add_java_sources(folder)

    return cached(f"stock-{name}", fetch)


def with_libraries(tree: Path) -> list[str]:
    """The start of a command that runs a program of the tree."""
    folders = [*tree.glob("usr/lib/*-linux-gnu"), *tree.glob("lib/*-linux-gnu")]
    return ["env", f"LD_LIBRARY_PATH={':'.join(map(str, folders))}"]
