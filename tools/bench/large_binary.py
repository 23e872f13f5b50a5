"""A typed report on a Debian kernel's DWARF, by perf and by pgbpf, from the same samples.

That kernel is not the running one, so the samples are made up: they fall on instructions of
functions drawn at random, in a process that maps the file.
"""
import json
import random
import re
import struct
import tempfile
from pathlib import Path

from tools.bench.support import perf
from tools.bench.support.meter import MIB, PGBPF, measure
from tools.bench.support.tables import print_table
from tools.bench.support.targets import judge
from tools.debian_archive import Archive, cached, run

SAMPLES, PID, LOAD_ADDRESS = 20_000, 100, 0x10000000
RECORD_COMM, RECORD_SAMPLE, RECORD_MMAP2, USER_MODE = 3, 9, 10, 2
SAMPLE_IP_TID_PERIOD = 1 << 0 | 1 << 1 | 1 << 8


def fetch(folder: Path) -> None:
    archive = Archive("sid")
    package = archive.depends(f"linux-image-{archive.architecture}-dbg")[-1]
    release = package.removeprefix("linux-image-").removesuffix("-dbg")
    archive.unpack_file(folder / "image", package, f"./usr/lib/debug/lib/modules/{release}/vmlinux")
    listing = run("objdump", "--disassemble", "--section=.text", "--no-show-raw-insn",
                  folder / "image")
    functions = [[int(address, 16) for address in re.findall(r"^([0-9a-f]+):", block, re.M)]
                 for block in listing.split("\n\n")]
    large_enough = [addresses for addresses in functions if len(addresses) >= 30]
    (folder / "functions.json").write_text(json.dumps(random.Random(1).sample(large_enough, 1000)))


def sections(image: Path) -> dict[str, tuple[int, int, int]]:
    """The size, address and file offset of each."""
    rows = re.findall(r"^ *\d+ (\S+) +(\w+) +(\w+) +\w+ +(\w+)", run("objdump", "-h", image), re.M)
    return {name: (int(size, 16), int(address, 16), int(offset, 16))
            for name, size, address, offset in rows}


def record(kind: int, body: bytes) -> bytes:
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, USER_MODE, 8 + len(body)) + body


def recording(image: Path, functions: list[list[int]]) -> bytes:
    size, address, offset = sections(image)[".text"]
    draw = random.Random(1)
    weights = [1 / rank for rank in range(1, len(functions) + 1)]
    data = record(RECORD_COMM, struct.pack("<II", PID, PID) + b"large\0")
    data += record(RECORD_MMAP2, struct.pack("<IIQQQ24xII", PID, PID, LOAD_ADDRESS, size, offset,
                                             5, 2) + bytes(image) + b"\0")
    data += b"".join(
        record(RECORD_SAMPLE, struct.pack("<QIIQ", draw.choice(function) - address + LOAD_ADDRESS,
                                          PID, PID, 250_000))
        for function in draw.choices(functions, weights, k=SAMPLES))
    cpu_clock = struct.pack("<IIQQQ", 1, 128, 0, 250_000, SAMPLE_IP_TID_PERIOD).ljust(144, b"\0")
    header = struct.pack("<8sQQQQQQ", b"PERFILE2", 104, 144, 104, 144, 248, len(data))
    return header.ljust(104, b"\0") + cpu_clock + data


def row(image: Path, functions: list[list[int]]) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "perf.data")
        data.write_bytes(recording(image, functions))
        theirs = measure(perf.executable(), "report", "-i", data, "-s", "type,typeoff", "--stdio")
        ours = measure(PGBPF, "report", data, "--sort", "type,field", "--format", "json",
                       cache=Path(scratch, "cache"))
    if "struct " not in theirs.output or "struct " not in ours.output:
        raise RuntimeError("one of the reports names no struct")
    ratio = theirs.cpu_seconds / ours.cpu_seconds
    judge(f"{len(functions)} functions: times less CPU", f"{ratio:.0f}", "10", ratio >= 10)
    return [str(len(functions)), f"{theirs.cpu_seconds:.1f}", f"{ours.cpu_seconds:.2f}",
            f"{ratio:.0f}", f"{theirs.peak_mib:.0f}", f"{ours.peak_mib:.0f}"]


def main() -> None:
    folder = cached("sid-kernel-dwarf", fetch)
    image, functions = folder / "image", json.loads((folder / "functions.json").read_text())
    dwarf = sum(size for name, (size, _, _) in sections(image).items() if name.startswith(".debug"))
    print_table(f"{SAMPLES:,} samples in a binary with {dwarf / MIB:.0f} MiB of DWARF",
                ["Functions sampled", "perf, CPU s", "pgbpf, CPU s", "Times less", "perf, MiB",
                 "pgbpf, MiB"], (row(image, functions[:count]) for count in (10, 100)))
