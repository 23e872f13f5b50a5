"""Checks the shape of the tree, from the includes of its sources and the symbols of their objects.

docs/architecture.md says why the rules are as they are.
"""
import argparse
import graphlib
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from os.path import dirname, normpath
from pathlib import Path

# The folders of user/, lowest first.
LAYERS = """util insn arch debuginfo types runtime process profile protocol worker symbolize tally
    source perfdata collect analysis output host agent top cli""".split()
# Their files call each other. No other folder may start to.
FOLDERS_WITH_CYCLES = "insn arch debuginfo types tally analysis cli".split()
WORKER_ENTRY = "user/cli/main.c"

# These read what other users made. So do the decoders in arch/, which isa_of() hands out.
PARSERS = "insn", "debuginfo", "types", "runtime"
PARSING_CALLS = re.compile(r"(g?elf|dwarf|dwelf|dwfl|cs)_\w+|Zydis\w+|cplus_demangle\w*|isa_of")
# What privileged files may call all the same, and why.
TRUSTED_CALLS = {
    "user/collect/kernel_btf.c": (r"btf_view_\w+", "the running kernel's types"),
    "user/symbolize/kernel_recipes.c": (r"binary_\w+|recipe_\w+", "the running kernel's code"),
    "user/collect/recipe_table.c": ("recipe_merge", "compares recipes, and decodes nothing"),
}
OPENING_CALLS = re.compile(
    r"(__)?(open|openat2?|creat|fopen|freopen|opendir|scandir|n?ftw|glob|dlopen|popen|syscall"
    r"|mko?stemps?|tmpfile|open_by_handle_at)(64)?(_2)?|btf__(parse|load)\w*|dwfl_\w+")

ARCHITECTURE_HOMES = "user/arch/", "bpf/arch/"
ARCHITECTURE_LIST = re.compile(r"^#define ARCHITECTURES\(X\)(.*\\\n)*.*", re.M)
ARCHITECTURE_NAME = re.compile(
    r"\w*(x86|amd64|i386|arm64|aarch64|ppc64|powerpc|riscv|s390|loongarch)\w*", re.I)
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""",
                                re.S)


@dataclass(frozen=True, order=True)
class Use:
    """One file includes another, or refers to a symbol of it. A library's `target` is empty."""
    source: str
    target: str
    symbol: str = ""

    def __str__(self) -> str:
        if not self.symbol:
            return f"{self.source} includes {self.target}"
        return f"{self.source} uses {self.symbol}" + (f" of {self.target}" if self.target else "")


@dataclass
class Tree:
    texts: dict[str, str]  # by path from the root
    uses: list[Use]


def folder(path: str) -> str:
    """The layer that a file is in, or nothing."""
    return path.split("/")[1] if path.startswith("user/") else ""


def includes(texts: dict[str, str]) -> Iterator[Use]:
    for path, text in texts.items():
        for name in re.findall(r'^\s*#\s*include\s+["<](.+?)[">]', text, re.M):
            places = (normpath(f"{start}/{name}") for start in (dirname(path), "user"))
            if target := next((place for place in places if place in texts), None):
                yield Use(path, target)


def references(sources: list[str], build: Path) -> Iterator[Use]:
    objects = {f"{build / source[:-2]}.o:": source for source in sources}
    listing = subprocess.run(["nm", "--print-file-name", "--portability", "--extern-only",
                              *(name[:-1] for name in objects)],
                             check=True, stdout=subprocess.PIPE, text=True).stdout
    symbols = [(objects[line[1]], line[2], line[3] in "Uwv")
               for line in re.finditer(r"^(.*\.o:) (\S+) (\S)", listing, re.M)]
    homes = {symbol: source for source, symbol, undefined in symbols if not undefined}
    for source, symbol, undefined in symbols:
        if undefined:
            yield Use(source, homes.get(symbol, ""), symbol)


def read_tree(root: Path, build: Path) -> Tree:
    texts = {str(path.relative_to(root)): path.read_text()
             for top in ("user", "bpf", "include", "vmlinux")
             for path in sorted((root / top).rglob("*.[ch]"))}
    sources = [path for path in texts if folder(path) and path.endswith(".c")]
    return Tree(texts, sorted({*includes(texts), *references(sources, build)}))


def layers_are_one_way(tree: Tree) -> Iterator[str]:
    ranks = {name: rank for rank, name in enumerate(["", *LAYERS])}
    for name in sorted(set(map(folder, tree.texts)) - set(ranks)):
        yield f"user/{name} has no place among the LAYERS of tools/layers.py"
    for use in tree.uses:
        if ranks.get(folder(use.target), 0) > ranks.get(folder(use.source), len(ranks)):
            yield f"{use}, which is in a higher layer"


def files_form_no_cycle(tree: Tree) -> Iterator[str]:
    for name in LAYERS:
        graph: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
        for use in tree.uses:
            if folder(use.source) == folder(use.target) == name not in FOLDERS_WITH_CYCLES:
                graph.add(use.target, use.source)
        try:
            graph.prepare()
        except graphlib.CycleError as error:
            yield f"a cycle: {' -> '.join(error.args[1])}"


def only_main_enters_the_worker(tree: Tree) -> Iterator[str]:
    for use in tree.uses:
        if folder(use.target) == "worker" != folder(use.source) and use.source != WORKER_ENTRY:
            yield f"{use}, but only {WORKER_ENTRY} may enter the worker: go through protocol/"


def parsers_open_no_file(tree: Tree) -> Iterator[str]:
    """Neither by themselves, nor through a file of a lower layer."""
    openers: set[str] = set()
    opening: list[Use] = []
    while len(opening) < len(found := [
            use for use in tree.uses if use.symbol
            and (use.target in openers if use.target else OPENING_CALLS.fullmatch(use.symbol))]):
        opening = found
        openers = {use.source for use in opening}
    for use in opening:
        if folder(use.source) in PARSERS and folder(use.target) not in PARSERS:
            yield f"{use}, which can open files: have the caller pass a descriptor"


def privileged_code_parses_nothing(tree: Tree) -> Iterator[str]:
    parsing = {use for use in tree.uses if PARSING_CALLS.fullmatch(use.symbol)}
    decoders = {use.source for use in parsing if folder(use.source) == "arch"}
    for use in tree.uses:
        if not use.symbol or folder(use.source) in (*PARSERS, "arch", "worker"):
            continue
        if use in parsing or folder(use.target) in PARSERS or use.target in decoders:
            trusted, _ = TRUSTED_CALLS.get(use.source, ("", ""))
            if not re.fullmatch(trusted, use.symbol):
                yield f"{use}, a parser, with privileges: leave that to the worker"


def blank(found: re.Match[str]) -> str:
    """Each line keeps its number."""
    return "\n" * found[0].count("\n")


def without_prose(text: str) -> str:
    """Blanks comments, and strings of several words."""
    return COMMENT_OR_LITERAL.sub(
        lambda found: blank(found) if found[0][0] == "/" or " " in found[0] else found[0], text)


def architectures_stay_at_home(tree: Tree) -> Iterator[str]:
    for path, text in tree.texts.items():
        if not path.startswith(ARCHITECTURE_HOMES):
            code = without_prose(text)
            if path == "include/vocabulary.h":
                code = ARCHITECTURE_LIST.sub(blank, code, count=1)
            for number, line in enumerate(code.split("\n"), 1):
                if name := ARCHITECTURE_NAME.search(line):
                    yield f"{path}:{number} names an architecture, in {name[0]}: ask arch/"


RULES: list[Callable[[Tree], Iterator[str]]] = [
    layers_are_one_way, files_form_no_cycle, only_main_enters_the_worker, parsers_open_no_file,
    privileged_code_parses_nothing, architectures_stay_at_home]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with the objects")
    tree = read_tree(Path.cwd(), parser.parse_args().build)
    if faults := [fault for rule in RULES for fault in rule(tree)]:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
