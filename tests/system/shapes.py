"""Builds tests/workloads/shapes, and judges the typed accesses against the planted answers."""
import collections
import functools
import json
import os
import re
import subprocess

from harness import BUILD, WORKLOADS

SHAPES = WORKLOADS / "shapes"
ARM64 = ("--target=aarch64-linux-gnu", "-ffreestanding", "-nostdlib", "-fuse-ld=lld", "-Wl,-emain")
PPC64 = ("--target=powerpc64le-linux-gnu", *ARM64[1:])
FRAME_REGISTERS = {"rsp", "rbp", "sp", "x29", "r31"}
KERNEL_START = 0xffffffff81000000
PLANTED = re.compile(r"^/\* ((?:(?!\*/).)*)\*/\n(?://go:noinline\n)?[^{};/]*?\b(shape_\w+)\(",
                     re.M | re.S)

Answer = collections.namedtuple("Answer", "type field variable via")
Plant = collections.namedtuple("Plant", "answers optional text")
Verdict = collections.namedtuple("Verdict", "found missing wrong")


def sources_of(compiler):
    suffix = {"g++": "cc", "clang++": "cc", "rustc": "rs", "go": "go",
              "gfortran": "F90"}.get(compiler.split("-")[-1], "c")
    return sorted(SHAPES.glob(f"*.{suffix}"))


@functools.lru_cache(maxsize=None)
def build(compiler, *flags):
    program = BUILD / "workloads" / "shapes" / re.sub(r"[^\w+]", "_", " ".join((compiler, *flags)))
    program.parent.mkdir(parents=True, exist_ok=True)
    start = ["go", "build", "-buildvcs=false"] if compiler == "go" else [compiler, "-g"]
    settings = [flag for flag in flags if flag.startswith("GOARCH=")]
    options = [flag for flag in flags if flag not in settings]
    subprocess.run(["env", *settings, *start, *options, "-o", program, *sources_of(compiler)],
                   check=True, cwd=program.parent,
                   env={"GOCACHE": BUILD.resolve() / "go-cache", **os.environ})
    return program


def parse_answer(text):
    match = re.fullmatch(r"(.*?[^:]):(?: (?!via )([^@ ]+))?(?: @(\S+))?(?: via (.+))?",
                         text.strip())
    return Answer(*match.groups())


def planted(compiler, file="*"):
    """The plants of each shape, by its function's name."""
    plants = {}
    for source in filter(lambda path: path.match(file), sources_of(compiler)):
        for comment, name in PLANTED.findall(source.read_text()):
            plants[name] = [
                Plant([parse_answer(answer) for answer in text.lstrip("? ").split(" / ")],
                      text.startswith("?"), text)
                for text in map(str.strip, comment.replace("\n * ", " ").split(";"))]
    return plants


def list_accesses(program, prefix="shape_", btf=None):
    """The typed loads and stores of each shape, by its name. With `btf`, it stands for a kernel."""
    symbols = subprocess.check_output(["readelf", "-sW", program], text=True)
    names = {int(address, 16): name for address, name in re.findall(
        rf": (\w+) +\w+ FUNC .* (?:main\.|__shapes_MOD_)?({prefix}\w+)$", symbols, re.M)}
    output = subprocess.check_output(
        [BUILD / "tests" / "system" / "list_accesses", program, *(f"{at:x}" for at in names)],
        timeout=60, env=os.environ | ({"KERNEL_BTF": btf} if btf else {}))
    accesses = collections.defaultdict(list)
    for access in map(json.loads, output.splitlines()):
        accesses[names[(access["function"] - (KERNEL_START if btf else 0)) % 2**64]].append(access)
    return accesses


def like(pattern, text):
    """A "*" matches any text, except that of a pointer type's name."""
    parts = re.split(r"(?<! )\*", pattern or "")
    return re.fullmatch(".*".join(map(re.escape, parts)), text or "")


def agrees(answer, access):
    return (like(answer.type, access["type"]) and like(answer.field, access["field"])
            and answer.variable in (None, access["variable"])
            and (answer.via in (None, access["via"]) or not access["via"]))


def is_housekeeping(access):
    """A function's own scalars, a GOT entry, or Go's checks of its stack and for nil."""
    is_scalar = access["field"] is None and not re.match(r"(struct|class|union) .*[^*&]$",
                                                         access["type"])
    is_on_stack = (access["base"] in FRAME_REGISTERS
                   or re.match(r".*\n +accesses a stack address\n", access["explanation"]))
    return (is_scalar and is_on_stack
            or access["type"].endswith(("*", "(*)()")) and access["variable"] is None
            and "accesses a fixed address" in access["explanation"]
            or access["type"] == "struct runtime.g"
            or re.match(r"\S+  (test \[\w+\], al|lbz r31, 0\(\w+\))\n", access["explanation"]))


def judge(plants, accesses, needs_via=True):
    """Counts the plants that were found, and lists those that were not and the wrong answers."""
    found, missing, wrong = 0, [], []
    for name, wanted in plants.items():
        typed = [access for access in accesses[name] if access["type"]]
        for plant in (plant for plant in wanted if not plant.optional):
            if any(agrees(answer, access) and (access["via"] or not answer.via or not needs_via)
                   for answer in plant.answers for access in typed):
                found += 1
            else:
                missing.append(f"{name}: {plant.text}")
        right = [answer for plant in wanted for answer in plant.answers]
        wrong += [f"{name}: {access['explanation']}" for access in typed
                  if not is_housekeeping(access)
                  and not any(agrees(answer, access) for answer in right)]
    return Verdict(found, missing, wrong)
